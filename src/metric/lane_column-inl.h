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

template <StepBit kBit>
HWY_INLINE WordLanes from_above(WordLanes step) {
  return hn::And(hn::ShiftRight<kBit>(step), hn::Set(WordTag(), 1));
}

template <StepBit kBit>
HWY_INLINE WordLanes shifted(WordLanes rows, WordLanes step) {
  return hn::Or(hn::Add(rows, rows), from_above<kBit>(step));
}

template <StepBit kBit>
HWY_INLINE WordLanes to_below(WordLanes rows) {
  return hn::ShiftLeft<kBit>(hn::ShiftRight<63>(rows));
}

// Some processors' vectors cannot be members of a struct, so the fields of the column come one by
// one, and the new value of each goes to set(field, value). The step is in three parts, since the
// next column waits for the first two. It comes from above, and is replaced by that to below.
template <Edits kEdits, class Set>
HWY_INLINE void advance_lanes(WordLanes matches, WordLanes& up, WordLanes& down, WordLanes& matched,
                              WordLanes& not_level, WordLanes& swaps_along, WordLanes& rise,
                              WordLanes& fall, WordLanes& swap_step, Set set) {
  const auto step = swap_step;
  const auto starts = hn::Or(matches, fall);
  auto level = hn::Or3(hn::Xor(hn::Add(hn::And(starts, up), up), up), starts, down);
  if constexpr (kEdits == Edits::kDamerau) {
    const auto begun = hn::And(matches, not_level);
    const auto open = hn::Or(begun, up);
    const auto sum = hn::Add(hn::Add(open, begun), from_above<kSwapDownBit>(step));
    const auto swaps_down = hn::Xor(sum, hn::Xor(open, begun));
    level = hn::Or3(level, hn::And(swaps_down, matched),
                    hn::And(swaps_along, shifted<kMatchBit>(matches, step)));
    swap_step = hn::Or3(to_below<kSwapDownBit>(hn::OrAnd(begun, swaps_down, up)),
                        to_below<kNotLevelBit>(hn::Not(level)), to_below<kMatchBit>(matches));
  }
  const auto rises = hn::Or(down, hn::Not(hn::Or(level, up)));
  const auto falls = hn::And(up, level);
  const auto rises_above = hn::Or(hn::Add(rises, rises), rise);
  set(up, hn::Or3(hn::Add(falls, falls), fall, hn::Not(hn::Or(level, rises_above))));
  set(down, hn::And(level, rises_above));
  if constexpr (kEdits == Edits::kDamerau) {
    set(matched, matches);
    set(not_level, hn::Not(level));
    set(swaps_along, hn::OrAnd(hn::And(matches, shifted<kNotLevelBit>(hn::Not(level), step)),
                               swaps_along, rises_above));
  }
  rise = hn::ShiftRight<63>(rises);
  fall = hn::ShiftRight<63>(falls);
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
