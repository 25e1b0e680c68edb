// Edit distances between arrays of symbols, which are bytes or numbered characters.
//
// Each function that takes a `budget` returns the distance if that is at most the budget, and
// budget + 1 otherwise. The budget is at least the difference in length, and neither array is
// empty.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "base/bytes.h"
#include "metric/bit_column.h"

namespace metricdb {

// Ukkonen's band: the diagonals (column minus row) that an alignment with at most `budget` edits
// can touch. It has one more on each side, where a swap looks for its matches.
struct Band {
  Band(int rows, int columns, int budget)
      : goal(columns - rows), low(-(budget - goal) / 2 - 1), high((budget + goal) / 2 + 1) {}

  int goal;  // the diagonal of the matrix's last cell, which holds the distance
  int low;
  int high;
};

// A query's match masks (Myers' Peq): for each symbol, a bit for each row of the matrix that holds
// it.
struct Pattern {
  int words() const { return (rows + kWordRows - 1) / kWordRows; }
  // The masks of rows 64 * number and up, indexed by symbol.
  const uint64_t* word(int number) const { return masks + number * symbols; }

  const uint64_t* masks;
  size_t symbols;
  int rows;
};

// The distance from a pattern of 1 to 64 rows.
template <Edits kEdits, class Symbol>
int distance_in_word(Pattern pattern, std::span<const Symbol> text) {
  BitColumn column;
  for (const Symbol symbol : text) column.advance<kEdits>(pattern.masks[symbol], kRisingCarry);
  return static_cast<int>(text.size()) + column.gain(pattern.rows);
}

// The same for 65 to 128 rows, which covers most sentences.
template <Edits kEdits, class Symbol>
int distance_in_two_words(Pattern pattern, std::span<const Symbol> text) {
  BitColumn upper;
  BitColumn lower;
  for (const Symbol symbol : text) {
    lower.advance<kEdits>(pattern.word(1)[symbol],
                          upper.advance<kEdits>(pattern.word(0)[symbol], kRisingCarry));
  }
  return static_cast<int>(text.size()) + upper.gain(kWordRows) +
         lower.gain(pattern.rows - kWordRows);
}

// The length of the longest common subsequence, with a pattern of 1 to 64 rows.
template <class Symbol>
int common_subsequence_in_word(Pattern pattern, std::span<const Symbol> text) {
  uint64_t unmatched = ~uint64_t{0};
  for (const Symbol symbol : text) {
    const uint64_t matches = unmatched & pattern.masks[symbol];
    unmatched = (unmatched + matches) | (unmatched - matches);
  }
  return std::popcount(~unmatched);
}

template <class Symbol>
int common_prefix(const Symbol* a, const Symbol* b, int max_length) {
  constexpr int kSymbolsPerWord = 8 / sizeof(Symbol);
  int length = 0;
  for (; length + kSymbolsPerWord <= max_length; length += kSymbolsPerWord) {
    const uint64_t differ =
        load<uint64_t>(bytes_of(a + length).data()) ^ load<uint64_t>(bytes_of(b + length).data());
    if (differ == 0) continue;
    return length + std::countr_zero(differ) / (kWordRows / kSymbolsPerWord);
  }
  while (length < max_length && a[length] == b[length]) ++length;
  return length;
}

// Sizes the array on the stack below. Chosen, not measured.
inline constexpr int kMaxDiagonalBudget = 48;

// Levenshtein by Ukkonen's diagonal transitions, in about budget^2 / 2 steps and one pass over the
// symbols: the quickest way for near neighbours. Requires budget <= kMaxDiagonalBudget.
template <class Symbol>
int levenshtein_by_diagonals(std::span<const Symbol> a, std::span<const Symbol> b, int budget) {
  const auto rows = static_cast<int>(a.size());
  const auto columns = static_cast<int>(b.size());
  const int goal = columns - rows;
  std::array<int, 2 * kMaxDiagonalBudget + 3> storage;
  int* reached = storage.data() + kMaxDiagonalBudget + 1;  // furthest row on each diagonal
  std::fill(reached - budget - 1, reached + budget + 2, -2);
  reached[0] = -1;
  for (int edits = 0; edits <= budget; ++edits) {
    const int low = std::max({-edits, -rows, goal - (budget - edits)});
    const int high = std::min({edits, columns, goal + (budget - edits)});
    int left = reached[low - 1];
    for (int diagonal = low; diagonal <= high; ++diagonal) {
      const int end = std::min(rows, columns - diagonal);
      const int row =
          std::min(end, std::max({left, reached[diagonal] + 1, reached[diagonal + 1] + 1}));
      left = reached[diagonal];
      reached[diagonal] = row + common_prefix(a.data() + row, b.data() + row + diagonal, end - row);
    }
    if (reached[goal] == rows) return edits;
  }
  return budget + 1;
}

// The distance for patterns of any length. It computes only the Band, in horizontal stripes of 64 *
// `words` rows, so that memory is linear in the input. `words` is 1 or wavefront_words(). `masks`
// is scratch with `words` zeros for each symbol, and is zero again on return. `carries` is scratch
// too.
//
// Cells just outside the band are taken to be one more than their neighbours, which is never too
// little. Values never fall along a diagonal, so it stops once the goal's diagonal exceeds the
// budget.
template <Edits kEdits, class Symbol>
int distance_by_stripes(std::span<const Symbol> a, std::span<const Symbol> b, int budget, int words,
                        uint64_t* masks, ByteVector& carries, Host& host) {
  const auto rows = static_cast<int>(a.size());
  const auto columns = static_cast<int>(b.size());
  const Band band(rows, columns, budget);
  carries.assign(b.size(), kRisingCarry);
  int on_goal = std::abs(band.goal);
  for (int top = 0; top < rows && on_goal <= budget; top += words * kWordRows) {
    host.check_cancel();
    const int height = std::min(words * kWordRows, rows - top);
    const auto mask_at = [&](unsigned row) -> uint64_t& {
      return masks[a[top + row] * words + row / kWordRows];
    };
    for (int i = 0; i < height; ++i) mask_at(i) |= uint64_t{1} << i % kWordRows;
    std::array<BitColumn, kMaxWavefrontWords> stack;
    const auto sweep = [&](int from, int to) {
      const std::span<const Symbol> text = b.subspan(from, to - from);
      if (words == 1) {
        stack[0].template sweep<kEdits>(masks, text, carries.data() + from);
      } else {
        sweep_wavefront(kEdits, stack.data(), masks, text, carries.data() + from);
      }
    };
    // The goal's diagonal enters the stripe at one column and leaves at another.
    const int enters = std::max(0, top + band.goal);
    const int leaves = std::max(0, top + height + band.goal);
    if (enters == 0) on_goal = top;
    for (int j = enters; j < leaves; ++j) on_goal += horizontal_delta(carries[j]);
    sweep(std::max(0, top + band.low), leaves);
    for (int i = 0; i < height; i += kWordRows)
      on_goal += stack[i / kWordRows].gain(std::min(kWordRows, height - i));
    sweep(leaves, std::min(columns, top + height + band.high));
    for (int i = 0; i < height; ++i) mask_at(i) = 0;
  }
  return std::min(on_goal, budget + 1);
}

}  // namespace metricdb
