#include "metric/edit_batch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metric/edit_batch.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "metric/lane_column-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace {

constexpr int kMostWords = kMaxBatchRows / kWordRows;
// Masks are looked up for so many columns at a time, which is quicker than gathering them.
constexpr int kBlockColumns = 16;

struct alignas(64) Texts : std::array<uint64_t, kMaxBatchKeys> {};

// One word of a BitColumn, for each text.
struct WordOfEach {
  Texts up;
  Texts down;
  Texts matched;
  Texts not_level;
  Texts swaps_along;
};

// One word's matches in each column of a block.
using Matches = std::array<Texts, kBlockColumns>;

template <class Symbol>
HWY_INLINE void look_up(const uint64_t* masks, const Symbol* symbols, size_t text, Matches& to) {
  HWY_UNROLL(16)
  for (int at = 0; at < kBlockColumns; ++at) to[at][text] = masks[symbols[at]];
}

template <Edits kEdits>
HWY_INLINE void advance_word(WordOfEach& word, const Texts& matches, size_t lane, WordLanes& rise,
                             WordLanes& fall, WordLanes& swap_step) {
  const WordTag d;
  auto up = hn::Load(d, &word.up[lane]);
  auto down = hn::Load(d, &word.down[lane]);
  auto matched = hn::Load(d, &word.matched[lane]);
  auto not_level = hn::Load(d, &word.not_level[lane]);
  auto swaps_along = hn::Load(d, &word.swaps_along[lane]);
  advance_lanes<kEdits>(hn::Load(d, &matches[lane]), up, down, matched, not_level, swaps_along,
                        rise, fall, swap_step,
                        [](WordLanes& field, WordLanes next) HWY_ATTR { field = next; });
  hn::Store(up, d, &word.up[lane]);
  hn::Store(down, d, &word.down[lane]);
  if constexpr (kEdits == Edits::kDamerau) {
    hn::Store(matched, d, &word.matched[lane]);
    hn::Store(not_level, d, &word.not_level[lane]);
    hn::Store(swaps_along, d, &word.swaps_along[lane]);
  }
}

// Each word waits for the one above it, so two vectors of texts go side by side.
template <Edits kEdits>
HWY_INLINE void advance_column(WordOfEach* words, const Matches* matches, int count, int column,
                               size_t lane) {
  const WordTag d;
  auto left_rise = hn::Set(d, 1);
  auto left_fall = hn::Zero(d);
  auto left_swap = hn::Zero(d);
  auto right_rise = left_rise;
  auto right_fall = left_fall;
  auto right_swap = left_swap;
  for (int at = 0; at < count; ++at) {
    advance_word<kEdits>(words[at], matches[at][column], lane, left_rise, left_fall, left_swap);
    advance_word<kEdits>(words[at], matches[at][column], lane + hn::Lanes(d), right_rise,
                         right_fall, right_swap);
  }
}

// Words outside the band stand still, which takes their cells to be one more than their neighbours.
template <Edits kEdits, class Symbol>
void measure_batch(Pattern pattern, std::span<const std::span<const Symbol>> texts, int budget,
                   int* distances) {
  const int words = pattern.words();
  std::array<WordOfEach, kMostWords> column;
  for (int word = 0; word < words; ++word) {
    column[word].up.fill(~uint64_t{0});
    column[word].down.fill(0);
    if constexpr (kEdits == Edits::kDamerau)
      column[word].matched = column[word].not_level = column[word].swaps_along = {};
  }
  const auto distance_now = [&](size_t text) {
    auto distance = static_cast<int>(texts[text].size());
    for (int word = 0; word < words; ++word) {
      distance += BitColumn{column[word].up[text], column[word].down[text]}.gain(
          std::min(kWordRows, pattern.rows - word * kWordRows));
    }
    return std::min(distance, budget + 1);
  };

  const auto [shortest, longest] = std::ranges::minmax(texts, {}, std::ranges::size);
  const auto columns = static_cast<int>(longest.size());
  budget = std::min(budget, std::max(pattern.rows, columns));
  const int low = Band(pattern.rows, static_cast<int>(shortest.size()), budget).low;
  const int high = Band(pattern.rows, columns, budget).high;
  std::array<Matches, kMostWords> matches;
  std::fill_n(matches.begin(), words, Matches{});

  for (int start = 0; start < columns; start += kBlockColumns) {
    const int first = std::clamp((start - high) / kWordRows, 0, words - 1);
    const int count = std::min(words, (start + kBlockColumns - low) / kWordRows + 1) - first;
    std::array<uint32_t, kBlockColumns> ending{};  // the texts whose last column this is
    for (size_t text = 0; text < texts.size(); ++text) {
      const int left = static_cast<int>(texts[text].size()) - start;
      if (left <= 0) continue;
      const Symbol* symbols = texts[text].data() + start;
      std::array<Symbol, kBlockColumns> last{};
      if (left <= kBlockColumns) {
        ending[left - 1] |= 1U << text;
        std::copy_n(std::exchange(symbols, last.data()), left, last.data());
      }
      for (int word = 0; word < count; ++word)
        look_up(pattern.word(first + word), symbols, text, matches[word]);
    }
    for (int at = 0; at < std::min(columns - start, kBlockColumns); ++at) {
      for (size_t lane = 0; lane < texts.size(); lane += 2 * hn::Lanes(WordTag()))
        advance_column<kEdits>(&column[first], matches.data(), count, at, lane);
      for (uint32_t ended = ending[at]; ended != 0; ended &= ended - 1)
        distances[std::countr_zero(ended)] = distance_now(std::countr_zero(ended));
    }
  }
}

template <class Symbol>
void measure_by(Edits edits, Pattern pattern, std::span<const std::span<const Symbol>> texts,
                int budget, int* distances) {
  const auto measure = edits == Edits::kDamerau ? &measure_batch<Edits::kDamerau, Symbol>
                                                : &measure_batch<Edits::kLevenshtein, Symbol>;
  measure(pattern, texts, budget, distances);
}

void narrow_batch(Edits edits, Pattern pattern, std::span<const std::span<const uint8_t>> texts,
                  int budget, int* distances) {
  measure_by(edits, pattern, texts, budget, distances);
}

void wide_batch(Edits edits, Pattern pattern, std::span<const std::span<const uint32_t>> texts,
                int budget, int* distances) {
  measure_by(edits, pattern, texts, budget, distances);
}

}  // namespace
}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(narrow_batch);
HWY_EXPORT(wide_batch);

void distances_batch(Edits edits, Pattern pattern, std::span<const std::span<const uint8_t>> texts,
                     int budget, int* distances) {
  HWY_DYNAMIC_DISPATCH(narrow_batch)(edits, pattern, texts, budget, distances);
}

void distances_batch(Edits edits, Pattern pattern, std::span<const std::span<const uint32_t>> texts,
                     int budget, int* distances) {
  HWY_DYNAMIC_DISPATCH(wide_batch)(edits, pattern, texts, budget, distances);
}

}  // namespace metricdb
#endif
