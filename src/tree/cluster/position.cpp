#include "tree/cluster/position.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tree/cluster/position.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void gaps_from(const uint8_t* from, const uint8_t* first, size_t stride, size_t count,
               uint32_t* gaps) {
#if HWY_TARGET == HWY_SCALAR  // one lane cannot hold a pair of words
  for (size_t row = 0; row < count; ++row) {
    gaps[row] = 0;
    for (size_t at = 0; at < sizeof(Position); ++at) {
      const int step = first[row * stride + at] - from[at];
      gaps[row] += step * step;
    }
  }
#else
  const hn::CappedTag<int32_t, sizeof(Position) / 2> sums;
  const hn::Repartition<int16_t, decltype(sums)> words;
  const hn::Rebind<uint8_t, decltype(words)> bytes;
  for (size_t row = 0; row < count; ++row) {
    auto even = hn::Zero(sums);
    auto odd = hn::Zero(sums);
    for (size_t at = 0; at < sizeof(Position); at += hn::Lanes(words)) {
      const auto step = hn::Sub(hn::PromoteTo(words, hn::LoadU(bytes, first + row * stride + at)),
                                hn::PromoteTo(words, hn::LoadU(bytes, from + at)));
      even = hn::ReorderWidenMulAccumulate(sums, step, step, even, odd);
    }
    gaps[row] = hn::GetLane(hn::SumOfLanes(sums, hn::Add(even, odd)));
  }
#endif
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(gaps_from);

void position_gaps(const Position& from, const Position* first, size_t stride, size_t count,
                   uint32_t* gaps) {
  HWY_DYNAMIC_DISPATCH(gaps_from)
  (from.data(), reinterpret_cast<const uint8_t*>(first), stride, count, gaps);
}

}  // namespace metricdb
#endif
