#include "tree/cluster/codebook.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tree/cluster/codebook.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "base/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {

// Blocks are taken two at a time, which share the loads of the point's coordinates.
size_t nearest_centre(std::span<const Codebook::Block> blocks, size_t pairs,
                      const Position& position) {
  using Block = Codebook::Block;
  const PairTag d;
  std::array<int16_t, sizeof(Position)> point;
  std::ranges::copy(position, point.begin());
  auto least = hn::Set(d, INT32_MAX);
  auto best = hn::Zero(d);
  const auto consider = [&](PairLanes gaps, size_t first) HWY_ATTR {
    best = hn::IfThenElse(hn::Lt(gaps, least), hn::Iota(d, static_cast<int32_t>(first)), best);
    least = hn::Min(gaps, least);
  };
  for (size_t at = 0; at < blocks.size(); at += 2) {
    const size_t other = std::min(at + 1, blocks.size() - 1);
    for (size_t lane = 0; lane < Block::kCentres; lane += hn::Lanes(d)) {
      auto left = hn::LoadU(d, &blocks[at].base[lane]);
      auto right = hn::LoadU(d, &blocks[other].base[lane]);
      for (size_t pair = 0; pair < pairs; ++pair) {
        const auto own = hn::Set(d, load<int32_t>(bytes_of(&point[2 * pair]).data()));
        const auto product = [&](const Block& block) HWY_ATTR {
          const auto* column = reinterpret_cast<const int32_t*>(block.pairs[pair].data());
          return dot_pairs(own, hn::LoadU(d, column + lane));
        };
        left = hn::Add(left, product(blocks[at]));
        right = hn::Add(right, product(blocks[other]));
      }
      consider(left, at * Block::kCentres + lane);
      consider(right, other * Block::kCentres + lane);
    }
  }
  const auto is_least = hn::Eq(least, hn::MinOfLanes(d, least));
  return hn::GetLane(hn::MinOfLanes(d, hn::IfThenElse(is_least, best, hn::Set(d, INT32_MAX))));
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(nearest_centre);

void Codebook::assign(std::span<const Position> positions, std::span<const uint32_t> prices) {
  Block unused{};
  unused.base.fill(INT32_MAX);
  blocks_.assign((positions.size() + Block::kCentres - 1) / Block::kCentres, unused);
  used_pairs_ = 0;
  for (size_t at = 0; at < positions.size(); ++at) {
    Block& block = blocks_[at / Block::kCentres];
    const size_t lane = at % Block::kCentres;
    block.base[lane] = prices.empty() ? 0 : static_cast<int32_t>(prices[at]);
    for (size_t axis = 0; axis < sizeof(Position); ++axis) {
      const int value = positions[at][axis];
      block.base[lane] += value * value;
      block.pairs[axis / 2][2 * lane + axis % 2] = static_cast<int16_t>(-2 * value);
      if (value != 0) used_pairs_ = std::max(used_pairs_, axis / 2 + 1);
    }
  }
}

size_t Codebook::nearest(const Position& position) const {
  return HWY_DYNAMIC_DISPATCH(nearest_centre)(span_of(blocks_), used_pairs_, position);
}

}  // namespace metricdb
#endif
