#include "sketch/pivot/kernels.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sketch/pivot/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "sketch/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {

template <class Code>
HWY_INLINE hn::Vec<RowFloats> load_distances(const uint8_t* from) {
  if constexpr (std::is_same_v<Code, float>) {
    return load_lanes(RowFloats(), from);
  } else {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, RowFloats>(), from);
    return hn::ConvertTo(RowFloats(), hn::PromoteTo(hn::RebindToSigned<RowFloats>(), bytes));
  }
}

template <class Code>
size_t sift_pivot_codes(const PivotQuery& query, size_t first, size_t pivots, const uint8_t* groups,
                        size_t count, GroupMask* alive, GroupState* states) {
  constexpr size_t kColumnBytes = kGroupRows * sizeof(Code);
  const RowFloats floats;
  const auto shrink = hn::Set(floats, query.shrink);
  const auto limit = hn::Set(floats, query.limit);
  size_t groups_read = 0;
  for (size_t group = 0; group < count; ++group) {
    if (alive[group] == 0) continue;
    ++groups_read;
    uint32_t within = 0;
    for (size_t lane = 0; lane < kGroupRows; lane += hn::Lanes(floats)) {
      const uint8_t* column = groups + group * pivots * kColumnBytes + lane * sizeof(Code);
      float* bounds = states[group].bound.data() + lane;
      auto inside = first == 0 ? hn::Zero(floats) : hn::LoadU(floats, bounds);
      auto outside = hn::Zero(floats);
      for (size_t pivot = first; pivot < first + pivots; ++pivot, column += kColumnBytes) {
        const auto code = load_distances<Code>(column);
        inside = hn::Max(inside, hn::Sub(hn::Set(floats, query.low[pivot]), code));
        outside = hn::Max(outside, hn::MulSub(code, shrink, hn::Set(floats, query.high[pivot])));
      }
      auto bound = hn::Max(inside, outside);
      if (query.whole) bound = hn::Ceil(bound);
      hn::StoreU(bound, floats, bounds);
      within |= lanes_within(bound, limit) << lane;
    }
    alive[group] &= within;
  }
  return groups_read * pivots * kColumnBytes;
}

size_t sift_pivots_kernel(const PivotQuery& query, size_t first, size_t pivots,
                          const uint8_t* groups, size_t count, GroupMask* alive,
                          GroupState* states) {
  const auto sift = query.byte_codes ? &sift_pivot_codes<uint8_t> : &sift_pivot_codes<float>;
  return sift(query, first, pivots, groups, count, alive, states);
}

template <class Code>
float bound_rings(const PivotQuery& query, const uint8_t* box) {
  const RowFloats floats;
  auto bound = hn::Zero(floats);
  for (size_t pivot = 0; pivot < kHalfBoxBytes / sizeof(Code); pivot += hn::Lanes(floats)) {
    const auto least = load_distances<Code>(box + pivot * sizeof(Code));
    const auto greatest = load_distances<Code>(box + kHalfBoxBytes + pivot * sizeof(Code));
    const auto inside = hn::Sub(hn::LoadU(floats, query.low + pivot), greatest);
    const auto outside =
        hn::MulSub(least, hn::Set(floats, query.shrink), hn::LoadU(floats, query.high + pivot));
    bound = hn::Max(bound, hn::Max(inside, outside));
  }
  if (query.whole) bound = hn::Ceil(bound);
  // A NaN from a damaged box becomes 0.
  return std::max(0.0F, hn::GetLane(hn::MaxOfLanes(floats, bound)));
}

void bound_rings_kernel(const PivotQuery& query, const uint8_t* boxes, size_t stride, size_t count,
                        float* bounds) {
  for (size_t i = 0; i < count; ++i, boxes += stride) {
    bounds[i] =
        query.byte_codes ? bound_rings<uint8_t>(query, boxes) : bound_rings<float>(query, boxes);
  }
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(sift_pivots_kernel);
HWY_EXPORT(bound_rings_kernel);

size_t sift_pivots(const PivotQuery& query, size_t first, size_t pivots, const uint8_t* groups,
                   size_t count, GroupMask* alive, GroupState* states) {
  return HWY_DYNAMIC_DISPATCH(sift_pivots_kernel)(query, first, pivots, groups, count, alive,
                                                  states);
}

void bound_pivot_boxes(const PivotQuery& query, const uint8_t* boxes, size_t stride, size_t count,
                       float* bounds) {
  HWY_DYNAMIC_DISPATCH(bound_rings_kernel)(query, boxes, stride, count, bounds);
}

}  // namespace metricdb
#endif
