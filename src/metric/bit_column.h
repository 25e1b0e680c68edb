// Myers' bit vectors for edit distances: one word of rows, or a word to each vector lane.
//
// A cell is *level* if it equals the cell above and to its left; otherwise it is one more.
//
// Lowrance and Wagner's unrestricted swap lets edits come between the two symbols. With unit costs
// that pays only if the two are adjacent in one string. Such a swap makes a cell level only if the
// cell at which it begins is not, and the values rise at every step from there to the cell's
// diagonal neighbour: down the previous column, or along the row above. The first is a carry
// through an addition, and the second is a bit that each row keeps.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "metric/edit.h"

namespace metricdb {

inline constexpr int kWordRows = 64;
inline constexpr int kMaxWavefrontWords = 8;

// The bits of a step: what a word's last row tells the word below it, in one column.
enum StepBit : uint8_t {
  kRiseBit,      // the row rises from the previous column
  kFallBit,      // it falls
  kSwapDownBit,  // a swap is under way down the previous column
  kNotLevelBit,  // the cell is not level
  kMatchBit,     // the row holds the column's symbol
};
inline constexpr uint8_t kRisingStep = 1 << kRiseBit;

inline int slope_of(uint8_t step) { return (step >> kRiseBit & 1) - (step >> kFallBit & 1); }

// Up to 64 rows of one column of the matrix, as differences down the column.
struct BitColumn {
  // Moves one column right. Bit i of `matches` is set if row i holds that column's symbol. Takes
  // the step above the first row, and returns that of the 64th.
  template <Edits kEdits>
  uint64_t advance(uint64_t matches, uint64_t step) {
    const auto from_above = [&](StepBit bit) { return step >> bit & 1; };
    const auto shifted = [&](uint64_t rows, StepBit bit) { return rows << 1 | from_above(bit); };
    const auto to_below = [](uint64_t rows, StepBit bit) { return rows >> 63 << bit; };
    const uint64_t starts = matches | from_above(kFallBit);
    uint64_t level = (((starts & up) + up) ^ up) | starts | down;
    uint64_t next_step = 0;
    if constexpr (kEdits == Edits::kDamerau) {
      const uint64_t begun = matches & not_level;
      const uint64_t open = begun | up;
      const uint64_t swaps_down = (open + begun + from_above(kSwapDownBit)) ^ open ^ begun;
      level |= (swaps_down & matched) | (swaps_along & shifted(matches, kMatchBit));
      next_step = to_below(begun | (swaps_down & up), kSwapDownBit) |
                  to_below(~level, kNotLevelBit) | to_below(matches, kMatchBit);
    }
    const uint64_t rises = down | ~(level | up);
    const uint64_t falls = up & level;
    const uint64_t rises_above = shifted(rises, kRiseBit);
    up = shifted(falls, kFallBit) | ~(level | rises_above);
    down = level & rises_above;
    if constexpr (kEdits == Edits::kDamerau) {
      matched = matches;
      not_level = ~level;
      swaps_along = (matches & shifted(not_level, kNotLevelBit)) | (swaps_along & rises_above);
    }
    return next_step | to_below(rises, kRiseBit) | to_below(falls, kFallBit);
  }

  // Advances over `text`. masks[s] has a bit for each row that holds symbol s. `steps` has each
  // column's step above the first row, and gets that of the 64th.
  template <Edits kEdits, class Symbol>
  void sweep(const uint64_t* masks, std::span<const Symbol> text, uint8_t* steps) {
    BitColumn column = *this;  // in registers, which a store to `steps` cannot touch
    for (size_t j = 0; j < text.size(); ++j)
      steps[j] = static_cast<uint8_t>(column.advance<kEdits>(masks[text[j]], steps[j]));
    *this = column;
  }

  // The value in row `rows`, from 1 to 64, minus the value above the first row.
  int gain(int rows) const {
    return std::popcount(up << (kWordRows - rows)) - std::popcount(down << (kWordRows - rows));
  }

  uint64_t up = ~uint64_t{0};
  uint64_t down = 0;
  // For swaps only.
  uint64_t matched = 0;
  uint64_t not_level = 0;
  uint64_t swaps_along = 0;
};

// How many words this processor advances at once.
int wavefront_words();

// Advances wavefront_words() stacked `columns` over `text`. masks[symbol * words + word] has a bit
// for each row of that word that holds the symbol. `steps` is as for BitColumn::sweep().
void sweep_wavefront(Edits edits, BitColumn* columns, const uint64_t* masks,
                     std::span<const uint8_t> text, uint8_t* steps);
void sweep_wavefront(Edits edits, BitColumn* columns, const uint64_t* masks,
                     std::span<const uint32_t> text, uint8_t* steps);

}  // namespace metricdb
