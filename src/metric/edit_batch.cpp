#include "metric/edit_batch.h"

// GCC 12 crashes when it optimises this file's loops for SVE, so these kernels use NEON there.
#if defined(__aarch64__) && __GNUC__ == 12
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE_256 | HWY_SVE2 | HWY_SVE2_128)
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metric/edit_batch.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "metric/lane_column-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace {

constexpr int kMaxWords = kMaxBatchPatternRows / kWordRows;
// Match masks are looked up for this many columns at a time, which is quicker than a SIMD gather
// for each column. The number was chosen, not measured.
constexpr int kBlockColumns = 16;

struct alignas(64) PerText : std::array<uint64_t, kMaxBatchKeys> {};

// A BitColumn for each text, stored field by field so that SIMD can load it.
struct BatchColumn {
  PerText up;
  PerText down;
  PerText matched;
  PerText diag_one;
  PerText swaps_along;
};

// The match masks of one word of the pattern, for each column of a block and each text.
using Matches = std::array<PerText, kBlockColumns>;

template <class Symbol>
HWY_INLINE void look_up(const uint64_t* masks, const Symbol* symbols, size_t text, Matches& to) {
  HWY_UNROLL(16)
  for (int at = 0; at < kBlockColumns; ++at) to[at][text] = masks[symbols[at]];
}

template <Edits kEdits>
HWY_INLINE void advance_word(BatchColumn& word, const PerText& matches, size_t lane,
                             WordLanes& rise, WordLanes& fall, WordLanes& swap_carry) {
  const WordTag d;
  auto up = hn::Load(d, &word.up[lane]);
  auto down = hn::Load(d, &word.down[lane]);
  auto matched = hn::Load(d, &word.matched[lane]);
  auto diag_one = hn::Load(d, &word.diag_one[lane]);
  auto swaps_along = hn::Load(d, &word.swaps_along[lane]);
  advance_lanes<kEdits>(hn::Load(d, &matches[lane]), up, down, matched, diag_one, swaps_along, rise,
                        fall, swap_carry,
                        [](WordLanes& field, WordLanes next) HWY_ATTR { field = next; });
  hn::Store(up, d, &word.up[lane]);
  hn::Store(down, d, &word.down[lane]);
  if constexpr (kEdits == Edits::kDamerau) {
    hn::Store(matched, d, &word.matched[lane]);
    hn::Store(diag_one, d, &word.diag_one[lane]);
    hn::Store(swaps_along, d, &word.swaps_along[lane]);
  }
}

// Advances `count` words by one column. Each word depends on the carry of the one above it, so two
// registers of texts are interleaved to hide that latency.
template <Edits kEdits>
HWY_INLINE void advance_column(BatchColumn* words, const Matches* matches, int count, int column,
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

// Only the words that overlap the Band are advanced. A word left as it is takes each of its cells
// to be one more than its neighbour, which is never too little, so a distance within the budget is
// exact.
template <Edits kEdits, class Symbol>
void measure_batch(Pattern pattern, std::span<const std::span<const Symbol>> texts, int budget,
                   int* distances) {
  const int words = pattern.words();
  std::array<BatchColumn, kMaxWords> column;
  for (int word = 0; word < words; ++word) {
    column[word].up.fill(~uint64_t{0});
    column[word].down.fill(0);
    if constexpr (kEdits == Edits::kDamerau)
      column[word].matched = column[word].diag_one = column[word].swaps_along = {};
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
  std::array<Matches, kMaxWords> matches;
  std::fill_n(matches.begin(), words, Matches{});

  for (int start = 0; start < columns; start += kBlockColumns) {
    const int first = std::clamp((start - high) / kWordRows, 0, words - 1);
    const int count = std::min(words, (start + kBlockColumns - low) / kWordRows + 1) - first;
    std::array<uint32_t, kBlockColumns>
        ending{};  // per column, a bit for each text that ends there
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

void batch_distances(Edits edits, Pattern pattern, std::span<const std::span<const uint8_t>> texts,
                     int budget, int* distances) {
  HWY_DYNAMIC_DISPATCH(narrow_batch)(edits, pattern, texts, budget, distances);
}

void batch_distances(Edits edits, Pattern pattern, std::span<const std::span<const uint32_t>> texts,
                     int budget, int* distances) {
  HWY_DYNAMIC_DISPATCH(wide_batch)(edits, pattern, texts, budget, distances);
}

}  // namespace metricdb
#endif
