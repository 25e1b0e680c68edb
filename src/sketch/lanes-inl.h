// SIMD helpers for kernels that give each row of a group one lane, compiled once per Highway
// target.
#if defined(METRICDB_SKETCH_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef METRICDB_SKETCH_LANES_INL_H
#undef METRICDB_SKETCH_LANES_INL_H
#else
#define METRICDB_SKETCH_LANES_INL_H
#endif

#include <hwy/highway.h>

#include "sketch/sketch.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using RowFloats = hn::CappedTag<float, kGroupRows>;

// Loads lanes from bytes of any alignment.
template <class D>
HWY_INLINE hn::Vec<D> load_lanes(D d, const uint8_t* from) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(d, load<hn::TFromD<D>>(from));
#else
  return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), from));
#endif
}

// A bit for each lane whose bound is within the limit.
HWY_INLINE uint32_t lanes_within(hn::Vec<RowFloats> bound, hn::Vec<RowFloats> limit) {
  uint8_t bits[8] = {};
  hn::StoreMaskBits(RowFloats(), hn::Le(bound, limit), bits);
  return bits[0] | uint32_t{bits[1]} << 8;
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
