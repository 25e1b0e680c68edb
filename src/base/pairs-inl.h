// SIMD arithmetic on 32-bit lanes that each hold a pair of 16-bit integers, compiled once per
// Highway target. Highway's scalar target cannot view one lane as two, so it has its own version.
#if defined(METRICDB_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef METRICDB_PAIRS_INL_H
#undef METRICDB_PAIRS_INL_H
#else
#define METRICDB_PAIRS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using PairTag = hn::CappedTag<int32_t, 16>;
using PairLanes = hn::Vec<PairTag>;

#if HWY_TARGET == HWY_SCALAR

template <class Operation>
HWY_INLINE PairLanes each_half(PairLanes a, PairLanes b, Operation operation) {
  const auto low = operation(static_cast<int16_t>(a.raw), static_cast<int16_t>(b.raw));
  const auto high = operation(static_cast<int16_t>(a.raw >> 16), static_cast<int16_t>(b.raw >> 16));
  return PairLanes(static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16);
}

HWY_INLINE PairLanes subtract_pairs(PairLanes a, PairLanes b) {
  return each_half(a, b, [](int x, int y) { return std::clamp(x - y, INT16_MIN, INT16_MAX); });
}
HWY_INLINE PairLanes max_pairs(PairLanes a, PairLanes b) {
  return each_half(a, b, [](int x, int y) { return std::max(x, y); });
}
HWY_INLINE PairLanes scale_pairs(PairLanes a, PairLanes b) {
  return each_half(a, b, [](uint16_t x, uint16_t y) { return uint32_t{x} * y >> 16; });
}
template <int kBits>
HWY_INLINE PairLanes shift_pairs_left(PairLanes a) {
  return each_half(a, a, [](uint16_t x, uint16_t /*same*/) { return x << kBits; });
}
HWY_INLINE PairLanes dot_pairs(PairLanes a, PairLanes b) {
  return hn::Add(PairLanes(static_cast<int16_t>(a.raw) * static_cast<int16_t>(b.raw)),
                 PairLanes((a.raw >> 16) * (b.raw >> 16)));
}

#else

HWY_INLINE auto halves(PairLanes pairs) {
  return hn::BitCast(hn::Repartition<int16_t, PairTag>(), pairs);
}

// a - b, saturated to 16 bits.
HWY_INLINE PairLanes subtract_pairs(PairLanes a, PairLanes b) {
  return hn::BitCast(PairTag(), hn::SaturatedSub(halves(a), halves(b)));
}
HWY_INLINE PairLanes max_pairs(PairLanes a, PairLanes b) {
  return hn::BitCast(PairTag(), hn::Max(halves(a), halves(b)));
}
// a * b / 65536, unsigned and rounded down.
HWY_INLINE PairLanes scale_pairs(PairLanes a, PairLanes b) {
  const hn::Repartition<uint16_t, PairTag> d;
  return hn::BitCast(PairTag(), hn::MulHigh(hn::BitCast(d, a), hn::BitCast(d, b)));
}
template <int kBits>
HWY_INLINE PairLanes shift_pairs_left(PairLanes a) {
  return hn::BitCast(PairTag(), hn::ShiftLeft<kBits>(halves(a)));
}
// a.low * b.low + a.high * b.high, as one 32-bit integer in each lane.
HWY_INLINE PairLanes dot_pairs(PairLanes a, PairLanes b) {
  PairLanes odd = hn::Zero(PairTag());
  const PairLanes even =
      hn::ReorderWidenMulAccumulate(PairTag(), halves(a), halves(b), hn::Zero(PairTag()), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

#endif

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
