// Arithmetic on 32-bit lanes that each hold two 16-bit integers, compiled once per Highway target.
// Highway's scalar target has one lane of any type, so it takes the pair apart by hand.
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

using Words = hn::CappedTag<int32_t, 16>;
using Pairs = hn::Vec<Words>;

#if HWY_TARGET == HWY_SCALAR

template <class Operation>
HWY_INLINE Pairs each_half(Pairs a, Pairs b, Operation operation) {
  const auto low = operation(static_cast<int16_t>(a.raw), static_cast<int16_t>(b.raw));
  const auto high = operation(static_cast<int16_t>(a.raw >> 16), static_cast<int16_t>(b.raw >> 16));
  return Pairs(static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16);
}

HWY_INLINE Pairs subtract_pairs(Pairs a, Pairs b) {
  return each_half(a, b, [](int x, int y) { return std::clamp(x - y, INT16_MIN, INT16_MAX); });
}
HWY_INLINE Pairs max_pairs(Pairs a, Pairs b) {
  return each_half(a, b, [](int x, int y) { return std::max(x, y); });
}
HWY_INLINE Pairs scale_pairs(Pairs a, Pairs b) {
  return each_half(a, b, [](uint16_t x, uint16_t y) { return uint32_t{x} * y >> 16; });
}
template <int kBits>
HWY_INLINE Pairs shift_pairs_left(Pairs a) {
  return each_half(a, a, [](uint16_t x, uint16_t /*same*/) { return x << kBits; });
}
HWY_INLINE Pairs dot_pairs(Pairs a, Pairs b) {
  return hn::Add(Pairs(static_cast<int16_t>(a.raw) * static_cast<int16_t>(b.raw)),
                 Pairs((a.raw >> 16) * (b.raw >> 16)));
}

#else

HWY_INLINE auto halves(Pairs pairs) {
  return hn::BitCast(hn::Repartition<int16_t, Words>(), pairs);
}

// Saturates.
HWY_INLINE Pairs subtract_pairs(Pairs a, Pairs b) {
  return hn::BitCast(Words(), hn::SaturatedSub(halves(a), halves(b)));
}
HWY_INLINE Pairs max_pairs(Pairs a, Pairs b) {
  return hn::BitCast(Words(), hn::Max(halves(a), halves(b)));
}
// a * b / 65536, unsigned and rounded down.
HWY_INLINE Pairs scale_pairs(Pairs a, Pairs b) {
  const hn::Repartition<uint16_t, Words> d;
  return hn::BitCast(Words(), hn::MulHigh(hn::BitCast(d, a), hn::BitCast(d, b)));
}
template <int kBits>
HWY_INLINE Pairs shift_pairs_left(Pairs a) {
  return hn::BitCast(Words(), hn::ShiftLeft<kBits>(halves(a)));
}
// The sum of the two products in each lane.
HWY_INLINE Pairs dot_pairs(Pairs a, Pairs b) {
  Pairs odd = hn::Zero(Words());
  const Pairs even =
      hn::ReorderWidenMulAccumulate(Words(), halves(a), halves(b), hn::Zero(Words()), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

#endif

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
