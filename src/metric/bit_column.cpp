#include "metric/bit_column.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metric/bit_column.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "metric/lane_column-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {

int words_kernel() { return static_cast<int>(hn::Lanes(WordTag())); }

HWY_INLINE WordLanes load_field(const BitColumn* columns, uint64_t BitColumn::*field) {
  std::array<uint64_t, kMaxWavefrontWords> words{};
  for (size_t i = 0; i < hn::Lanes(WordTag()); ++i) words[i] = columns[i].*field;
  return hn::LoadU(WordTag(), words.data());
}

HWY_INLINE void store_field(WordLanes lanes, BitColumn* columns, uint64_t BitColumn::*field) {
  std::array<uint64_t, kMaxWavefrontWords> words{};
  hn::StoreU(lanes, WordTag(), words.data());
  for (size_t i = 0; i < hn::Lanes(WordTag()); ++i) columns[i].*field = words[i];
}

// Each lane holds one word of the pattern. A word needs the carry from the word above it, so each
// lane runs one column behind the lane before it: a wavefront.
template <Edits kEdits, class Symbol>
void sweep_kernel(BitColumn* columns, const uint64_t* masks, std::span<const Symbol> text,
                  uint8_t* carries) {
  const WordTag d;
  const size_t words = hn::Lanes(d);
  std::array<int64_t, kMaxWavefrontWords> lanes_before{};
  for (size_t i = 0; i < words; ++i)
    lanes_before[i] = static_cast<int64_t>((i + words - 1) % words);
  const auto rotation = hn::SetTableIndices(d, lanes_before.data());
  const auto lane = hn::Iota(d, 0);
  const auto top = hn::FirstN(d, 1);
  auto up = load_field(columns, &BitColumn::up);
  auto down = load_field(columns, &BitColumn::down);
  auto matched = load_field(columns, &BitColumn::matched);
  auto diag_one = load_field(columns, &BitColumn::diag_one);
  auto swaps_along = load_field(columns, &BitColumn::swaps_along);
  auto rise = hn::Zero(d);
  auto fall = hn::Zero(d);
  auto swap_carry = hn::Zero(d);
  // Lane n needs the match mask of n columns ago. A shift register with stages that delay by 1, 2
  // and 4 columns supplies it, far quicker than a gather. a, b and c are the inputs of the three
  // stages, and the digit is their age in columns.
  const auto delay = [&](uint64_t columns, WordLanes now, WordLanes then) HWY_ATTR {
    return hn::IfThenElse(hn::TestBit(lane, hn::Set(d, columns)), then, now);
  };
  const auto none = hn::Zero(d);
  auto a1 = none;
  auto b1 = none;
  auto b2 = none;
  auto c1 = none;
  auto c2 = none;
  auto c3 = none;
  auto c4 = none;
  for (size_t time = 0; time + 1 < text.size() + words; ++time) {
    const size_t entering = std::min(time, text.size() - 1);
    const auto a0 = hn::LoadU(d, masks + text[entering] * words);
    const auto b0 = delay(1, a0, a1);
    const auto c0 = delay(2, b0, b2);
    const auto matches = delay(4, c0, c4);
    a1 = a0;
    b2 = b1;
    b1 = b0;
    c4 = c3;
    c3 = c2;
    c2 = c1;
    c1 = c0;
    rise = hn::IfThenElse(top, hn::Set(d, carries[entering] >> kRiseBit & 1), rise);
    fall = hn::IfThenElse(top, hn::Set(d, carries[entering] >> kFallBit & 1), fall);
    if constexpr (kEdits == Edits::kDamerau)
      swap_carry = hn::IfThenElse(top, hn::Set(d, carries[entering]), swap_carry);
    // While the wavefront enters or leaves the text, lanes outside it keep their values.
    const auto update = [&](WordLanes& field, WordLanes next) HWY_ATTR {
      if (time + 1 >= words && time < text.size()) {
        field = next;
      } else {
        const size_t finished = time < text.size() ? 0 : time + 1 - text.size();
        const auto active =
            hn::AndNot(hn::FirstN(d, finished), hn::FirstN(d, std::min(time + 1, words)));
        field = hn::IfThenElse(active, next, field);
      }
    };

    advance_lanes<kEdits>(matches, up, down, matched, diag_one, swaps_along, rise, fall, swap_carry,
                          update);
    rise = hn::TableLookupLanes(rise, rotation);
    fall = hn::TableLookupLanes(fall, rotation);
    if constexpr (kEdits == Edits::kDamerau)
      swap_carry = hn::TableLookupLanes(swap_carry, rotation);
    if (time + 1 >= words) {
      carries[time + 1 - words] =
          static_cast<uint8_t>(hn::GetLane(hn::Or3(rise, hn::Add(fall, fall), swap_carry)));
    }
  }
  store_field(up, columns, &BitColumn::up);
  store_field(down, columns, &BitColumn::down);
  store_field(matched, columns, &BitColumn::matched);
  store_field(diag_one, columns, &BitColumn::diag_one);
  store_field(swaps_along, columns, &BitColumn::swaps_along);
}

void sweep_narrow(Edits edits, BitColumn* columns, const uint64_t* masks,
                  std::span<const uint8_t> text, uint8_t* carries) {
  const auto sweep = edits == Edits::kDamerau ? &sweep_kernel<Edits::kDamerau, uint8_t>
                                              : &sweep_kernel<Edits::kLevenshtein, uint8_t>;
  sweep(columns, masks, text, carries);
}

void sweep_wide(Edits edits, BitColumn* columns, const uint64_t* masks,
                std::span<const uint32_t> text, uint8_t* carries) {
  const auto sweep = edits == Edits::kDamerau ? &sweep_kernel<Edits::kDamerau, uint32_t>
                                              : &sweep_kernel<Edits::kLevenshtein, uint32_t>;
  sweep(columns, masks, text, carries);
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(words_kernel);
HWY_EXPORT(sweep_narrow);
HWY_EXPORT(sweep_wide);

int wavefront_words() { return HWY_DYNAMIC_DISPATCH(words_kernel)(); }

void sweep_wavefront(Edits edits, BitColumn* columns, const uint64_t* masks,
                     std::span<const uint8_t> text, uint8_t* carries) {
  if (!text.empty()) HWY_DYNAMIC_DISPATCH(sweep_narrow)(edits, columns, masks, text, carries);
}

void sweep_wavefront(Edits edits, BitColumn* columns, const uint64_t* masks,
                     std::span<const uint32_t> text, uint8_t* carries) {
  if (!text.empty()) HWY_DYNAMIC_DISPATCH(sweep_wide)(edits, columns, masks, text, carries);
}

}  // namespace metricdb
#endif
