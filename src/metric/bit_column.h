// Myers' bit-parallel edit distance.
//
// The dynamic programming matrix has a row for each symbol of the pattern and a column for each
// symbol of the text. Adjacent cells differ by -1, 0 or 1, so 64 rows of a column fit two words of
// bits. A cell is its upper left neighbour plus 0 (`diag_zero`) or plus 1 (`diag_one`).
//
// Damerau's distance adds Lowrance and Wagner's unrestricted swap, which lets edits come between
// the two swapped symbols. With unit costs that helps only if the two are adjacent in one of the
// strings. Such a swap makes a cell diag_zero only if it begins at a diag_one cell, and the values
// rise by one all the way from there to the cell's upper left neighbour. That path runs either down
// the previous column, where an addition's carry follows it (`swaps_down`), or along the row above,
// where each row keeps a bit for it (`swaps_along`).
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "metric/edit.h"

namespace metricdb {

inline constexpr int kWordRows = 64;
inline constexpr int kMaxWavefrontWords = 8;

// A pattern of more than 64 rows takes several words. In each column, a word passes these bits
// about its last row to the word below it.
enum CarryBit : uint8_t {
  kRiseBit,      // the cell is one more than its left neighbour
  kFallBit,      // the cell is one less than its left neighbour
  kSwapDownBit,  // a swap is under way down the previous column
  kDiagOneBit,   // the cell is one more than its upper left neighbour
  kMatchBit,     // the row holds the column's symbol
};
// The carry into the first word, since the matrix's top row is 0, 1, 2 and so on.
inline constexpr uint8_t kRisingCarry = 1 << kRiseBit;

inline int horizontal_delta(uint8_t carry) {
  return (carry >> kRiseBit & 1) - (carry >> kFallBit & 1);
}

// Up to 64 rows of one column of the matrix, as the difference of each cell from the one above it.
struct BitColumn {
  // Moves one column right. Bit i of `matches` is set if row i holds that column's symbol. Takes
  // the carry from the word above, and returns the carry for the word below.
  template <Edits kEdits>
  uint64_t advance(uint64_t matches, uint64_t carry) {
    const auto from_above = [&](CarryBit bit) { return carry >> bit & 1; };
    const auto shifted = [&](uint64_t rows, CarryBit bit) { return rows << 1 | from_above(bit); };
    const auto to_below = [](uint64_t rows, CarryBit bit) { return rows >> 63 << bit; };
    const uint64_t starts = matches | from_above(kFallBit);
    uint64_t diag_zero = (((starts & up) + up) ^ up) | starts | down;
    uint64_t next_carry = 0;
    if constexpr (kEdits == Edits::kDamerau) {
      const uint64_t begun = matches & diag_one;
      const uint64_t open = begun | up;
      const uint64_t swaps_down = (open + begun + from_above(kSwapDownBit)) ^ open ^ begun;
      diag_zero |= (swaps_down & matched) | (swaps_along & shifted(matches, kMatchBit));
      next_carry = to_below(begun | (swaps_down & up), kSwapDownBit) |
                   to_below(~diag_zero, kDiagOneBit) | to_below(matches, kMatchBit);
    }
    const uint64_t rises = down | ~(diag_zero | up);
    const uint64_t falls = up & diag_zero;
    const uint64_t rises_above = shifted(rises, kRiseBit);
    up = shifted(falls, kFallBit) | ~(diag_zero | rises_above);
    down = diag_zero & rises_above;
    if constexpr (kEdits == Edits::kDamerau) {
      matched = matches;
      diag_one = ~diag_zero;
      swaps_along = (matches & shifted(diag_one, kDiagOneBit)) | (swaps_along & rises_above);
    }
    return next_carry | to_below(rises, kRiseBit) | to_below(falls, kFallBit);
  }

  // Advances over all of `text`. masks[s] has a bit for each row that holds symbol s. `carries` has
  // the carry from the word above for each column, and is overwritten with those for the word
  // below.
  template <Edits kEdits, class Symbol>
  void sweep(const uint64_t* masks, std::span<const Symbol> text, uint8_t* carries) {
    BitColumn column = *this;  // a local stays in registers, as `carries` cannot alias it
    for (size_t j = 0; j < text.size(); ++j)
      carries[j] = static_cast<uint8_t>(column.advance<kEdits>(masks[text[j]], carries[j]));
    *this = column;
  }

  // The value in row `rows`, from 1 to 64, minus the value above the first row.
  int gain(int rows) const {
    return std::popcount(up << (kWordRows - rows)) - std::popcount(down << (kWordRows - rows));
  }

  uint64_t up = ~uint64_t{0};  // rows that are one more than the row above: Myers' Pv
  uint64_t down = 0;           // rows that are one less: Myers' Mv
  // Only Damerau's distance uses these.
  uint64_t matched = 0;  // the last column's `matches`
  uint64_t diag_one = 0;
  uint64_t swaps_along = 0;
};

// How many words fit one SIMD register of this processor, up to kMaxWavefrontWords.
int wavefront_words();

// Advances wavefront_words() stacked `columns` over `text`. masks[symbol * words + word] has a bit
// for each row of that word that holds the symbol. `carries` is as for BitColumn::sweep().
void sweep_wavefront(Edits edits, BitColumn* columns, const uint64_t* masks,
                     std::span<const uint8_t> text, uint8_t* carries);
void sweep_wavefront(Edits edits, BitColumn* columns, const uint64_t* masks,
                     std::span<const uint32_t> text, uint8_t* carries);

}  // namespace metricdb
