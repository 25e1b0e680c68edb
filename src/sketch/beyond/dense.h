// Dense arithmetic for training and for rotating vectors. Only multiply_add() may round
// differently on another processor.
#pragma once

#include <cstddef>
#include <cstdint>

namespace metricdb::beyond {

// Conversions to floats. `halves` and `floats` are arrays given as bytes, and need not be aligned.
void widen_halves(const uint8_t* halves, size_t count, float* out);
void scale_floats(const uint8_t* floats, size_t count, double factor, float* out);

// Vectors are scaled to this Euclidean length and rounded to 16-bit integers for project(). It is
// 2^15 less room for that rounding, so the inner product of two such vectors fits 32 bits.
inline constexpr double kIntegerLength = 32700;

// Rounds (floats - centre) * factor to integers, and returns the sum of their squares.
double round_to_integers(const uint8_t* floats, const float* centre, size_t count, double factor,
                         int16_t* out);

// Axes are interleaved for SIMD in blocks of this many: dimensions 0 and 1 of each axis in the
// block, then dimensions 2 and 3 of each, and so on.
inline constexpr size_t kAxisBlock = 16;

// The index of one dimension of one axis in that layout. An axis has 2 * `pairs` dimensions.
inline size_t axis_element(size_t axis, size_t dimension, size_t pairs) {
  return ((axis / kAxisBlock * pairs + dimension / 2) * kAxisBlock + axis % kAxisBlock) * 2 +
         dimension % 2;
}

// Writes the exact inner product of each row, of 2 * `pairs` integers, with every axis.
void project(const int16_t* rows, size_t row_count, const int16_t* axes, size_t axis_blocks,
             size_t pairs, int32_t* products);

// Part of a matrix of floats.
struct MatrixView {
  float& at(size_t row, size_t column) const { return data[row * row_step + column * column_step]; }
  MatrixView transposed() const { return {data, columns, rows, column_step, row_step}; }
  MatrixView row_range(size_t first, size_t count) const {
    return {data + first * row_step, count, columns, row_step, column_step};
  }
  MatrixView column_range(size_t first, size_t count) const {
    return transposed().row_range(first, count).transposed();
  }

  float* data;
  size_t rows;
  size_t columns;
  size_t row_step;
  size_t column_step;
};

inline constexpr size_t kTileColumns = 32;

// sum += factor * a * b. The rows of `b` and `sum` must be contiguous, and padded to a multiple of
// kTileColumns.
void multiply_add(float factor, const MatrixView& a, const MatrixView& b, const MatrixView& sum);

}  // namespace metricdb::beyond
