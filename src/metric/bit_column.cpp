#include "metric/bit_column.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metric/bit_column.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::CappedTag<uint64_t, kMaxWavefrontWords>;

int words_kernel() { return static_cast<int>(hn::Lanes(Words())); }

// A word needs the step that leaves the word above it, so each lane runs one column behind the
// lane before. The arithmetic is BitColumn::advance().
template <class Symbol>
void sweep_kernel(BitColumn* columns, const uint64_t* masks, std::span<const Symbol> text,
                  uint8_t* steps) {
  const Words d;
  const size_t words = hn::Lanes(d);
  std::array<uint64_t, kMaxWavefrontWords> ups{};
  std::array<uint64_t, kMaxWavefrontWords> downs{};
  std::array<int64_t, kMaxWavefrontWords> lanes_before{};
  for (size_t i = 0; i < words; ++i) {
    ups[i] = columns[i].up;
    downs[i] = columns[i].down;
    lanes_before[i] = static_cast<int64_t>((i + words - 1) % words);
  }
  const auto rotation = hn::SetTableIndices(d, lanes_before.data());
  const auto lane = hn::Iota(d, 0);
  const auto top = hn::FirstN(d, 1);
  auto up = hn::LoadU(d, ups.data());
  auto down = hn::LoadU(d, downs.data());
  auto rise = hn::Zero(d);
  auto fall = hn::Zero(d);
  // Lane n is delayed by n columns in stages of 1, 2 and 4, which is far quicker than a gather.
  // a, b and c are the inputs of the stages, numbered by their age.
  const auto delay = [&](uint64_t columns, hn::Vec<Words> now, hn::Vec<Words> then) HWY_ATTR {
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
    const auto delayed = delay(4, c0, c4);
    a1 = a0;
    b2 = b1;
    b1 = b0;
    c4 = c3;
    c3 = c2;
    c2 = c1;
    c1 = c0;
    rise = hn::IfThenElse(top, hn::Set(d, steps[entering] & 1), rise);
    fall = hn::IfThenElse(top, hn::Set(d, steps[entering] >> 1), fall);

    const auto matches = hn::Or(delayed, fall);
    const auto level = hn::Or3(hn::Xor(hn::Add(hn::And(matches, up), up), up), matches, down);
    const auto rises = hn::Or(down, hn::Not(hn::Or(level, up)));
    const auto falls = hn::And(up, level);
    const auto rises_above = hn::Or(hn::Add(rises, rises), rise);
    const auto next_up = hn::Or3(hn::Add(falls, falls), fall, hn::Not(hn::Or(level, rises_above)));
    const auto next_down = hn::And(level, rises_above);
    rise = hn::TableLookupLanes(hn::ShiftRight<63>(rises), rotation);
    fall = hn::TableLookupLanes(hn::ShiftRight<63>(falls), rotation);

    if (time + 1 >= words)
      steps[time + 1 - words] = static_cast<uint8_t>(hn::GetLane(rise) | hn::GetLane(fall) << 1);
    if (time + 1 >= words && time < text.size()) {
      up = next_up;
      down = next_down;
    } else {
      const size_t finished = time < text.size() ? 0 : time + 1 - text.size();
      const auto active =
          hn::AndNot(hn::FirstN(d, finished), hn::FirstN(d, std::min(time + 1, words)));
      up = hn::IfThenElse(active, next_up, up);
      down = hn::IfThenElse(active, next_down, down);
    }
  }
  hn::StoreU(up, d, ups.data());
  hn::StoreU(down, d, downs.data());
  for (size_t i = 0; i < words; ++i) columns[i] = {ups[i], downs[i]};
}

void sweep_narrow(BitColumn* columns, const uint64_t* masks, std::span<const uint8_t> text,
                  uint8_t* steps) {
  sweep_kernel(columns, masks, text, steps);
}

void sweep_wide(BitColumn* columns, const uint64_t* masks, std::span<const uint32_t> text,
                uint8_t* steps) {
  sweep_kernel(columns, masks, text, steps);
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(words_kernel);
HWY_EXPORT(sweep_narrow);
HWY_EXPORT(sweep_wide);

int wavefront_words() { return HWY_DYNAMIC_DISPATCH(words_kernel)(); }

void sweep_wavefront(BitColumn* columns, const uint64_t* masks, std::span<const uint8_t> text,
                     uint8_t* steps) {
  if (!text.empty()) HWY_DYNAMIC_DISPATCH(sweep_narrow)(columns, masks, text, steps);
}

void sweep_wavefront(BitColumn* columns, const uint64_t* masks, std::span<const uint32_t> text,
                     uint8_t* steps) {
  if (!text.empty()) HWY_DYNAMIC_DISPATCH(sweep_wide)(columns, masks, text, steps);
}

}  // namespace metricdb
#endif
