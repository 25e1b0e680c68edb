// Myers' bit vectors for Levenshtein distance: one word of rows, or a word to each vector lane.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace metricdb {

inline constexpr int kWordRows = 64;
inline constexpr int kMaxWavefrontWords = 8;

// Up to 64 rows of one column of the matrix, as differences down the column.
struct BitColumn {
  // Moves one column right. Bit i of `matches` is set if row i holds that column's symbol.
  // `rise` and `fall` come in as the horizontal difference above the first row, and go out as the
  // one in the 64th.
  void advance(uint64_t matches, uint64_t& rise, uint64_t& fall) {
    matches |= fall;
    const uint64_t level = (((matches & up) + up) ^ up) | matches | down;
    const uint64_t rises = down | ~(level | up);
    const uint64_t falls = up & level;
    const uint64_t rises_above = rises << 1 | rise;
    up = falls << 1 | fall | ~(level | rises_above);
    down = level & rises_above;
    rise = rises >> 63;
    fall = falls >> 63;
  }

  // Advances over `text`. masks[s] has a bit for each row that holds symbol s. `steps` has, for
  // each column, 1 where the row above rises and 2 where it falls, and gets the same for the 64th.
  template <class Symbol>
  void sweep(const uint64_t* masks, std::span<const Symbol> text, uint8_t* steps) {
    BitColumn column = *this;  // in registers, which a store to `steps` cannot touch
    for (size_t j = 0; j < text.size(); ++j) {
      uint64_t rise = steps[j] & 1;
      uint64_t fall = steps[j] >> 1;
      column.advance(masks[text[j]], rise, fall);
      steps[j] = static_cast<uint8_t>(rise | fall << 1);
    }
    *this = column;
  }

  // The value in row `rows`, from 1 to 64, minus the value above the first row.
  int gain(int rows) const {
    return std::popcount(up << (kWordRows - rows)) - std::popcount(down << (kWordRows - rows));
  }

  uint64_t up = ~uint64_t{0};
  uint64_t down = 0;
};

// How many words this processor advances at once.
int wavefront_words();

// Advances wavefront_words() stacked `columns` over `text`. masks[symbol * words + word] has a bit
// for each row of that word that holds the symbol. `steps` is as for BitColumn::sweep().
void sweep_wavefront(BitColumn* columns, const uint64_t* masks, std::span<const uint8_t> text,
                     uint8_t* steps);
void sweep_wavefront(BitColumn* columns, const uint64_t* masks, std::span<const uint32_t> text,
                     uint8_t* steps);

}  // namespace metricdb
