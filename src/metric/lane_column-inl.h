// BitColumn::advance() for a word in each vector lane, compiled once per Highway target.
#if defined(METRICDB_LANE_COLUMN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef METRICDB_LANE_COLUMN_INL_H
#undef METRICDB_LANE_COLUMN_INL_H
#else
#define METRICDB_LANE_COLUMN_INL_H
#endif

#include <hwy/highway.h>

#include "metric/bit_column.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::CappedTag<uint64_t, kMaxWavefrontWords>;
using WordLanes = hn::Vec<WordTag>;

template <CarryBit kBit>
HWY_INLINE WordLanes from_above(WordLanes carry) {
  return hn::And(hn::ShiftRight<kBit>(carry), hn::Set(WordTag(), 1));
}

template <CarryBit kBit>
HWY_INLINE WordLanes shifted(WordLanes rows, WordLanes carry) {
  return hn::Or(hn::Add(rows, rows), from_above<kBit>(carry));
}

template <CarryBit kBit>
HWY_INLINE WordLanes to_below(WordLanes rows) {
  return hn::ShiftLeft<kBit>(hn::ShiftRight<63>(rows));
}

// Scalable vectors (SVE, RISC-V) cannot be members of a struct, so BitColumn's fields are separate
// arguments, each updated through set(field, value). The carry is split into `rise`, `fall` and
// `swap_carry`, because the first two are on the critical path and packing them would lengthen it.
// All three come from the word above, and are overwritten with those for the word below.
template <Edits kEdits, class Set>
HWY_INLINE void advance_lanes(WordLanes matches, WordLanes& up, WordLanes& down, WordLanes& matched,
                              WordLanes& diag_one, WordLanes& swaps_along, WordLanes& rise,
                              WordLanes& fall, WordLanes& swap_carry, Set set) {
  const auto carry = swap_carry;
  const auto starts = hn::Or(matches, fall);
  auto diag_zero = hn::Or3(hn::Xor(hn::Add(hn::And(starts, up), up), up), starts, down);
  if constexpr (kEdits == Edits::kDamerau) {
    const auto begun = hn::And(matches, diag_one);
    const auto open = hn::Or(begun, up);
    const auto sum = hn::Add(hn::Add(open, begun), from_above<kSwapDownBit>(carry));
    const auto swaps_down = hn::Xor(sum, hn::Xor(open, begun));
    diag_zero = hn::Or3(diag_zero, hn::And(swaps_down, matched),
                        hn::And(swaps_along, shifted<kMatchBit>(matches, carry)));
    swap_carry = hn::Or3(to_below<kSwapDownBit>(hn::OrAnd(begun, swaps_down, up)),
                         to_below<kDiagOneBit>(hn::Not(diag_zero)), to_below<kMatchBit>(matches));
  }
  const auto rises = hn::Or(down, hn::Not(hn::Or(diag_zero, up)));
  const auto falls = hn::And(up, diag_zero);
  const auto rises_above = hn::Or(hn::Add(rises, rises), rise);
  set(up, hn::Or3(hn::Add(falls, falls), fall, hn::Not(hn::Or(diag_zero, rises_above))));
  set(down, hn::And(diag_zero, rises_above));
  if constexpr (kEdits == Edits::kDamerau) {
    set(matched, matches);
    set(diag_one, hn::Not(diag_zero));
    set(swaps_along, hn::OrAnd(hn::And(matches, shifted<kDiagOneBit>(hn::Not(diag_zero), carry)),
                               swaps_along, rises_above));
  }
  rise = hn::ShiftRight<63>(rises);
  fall = hn::ShiftRight<63>(falls);
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
