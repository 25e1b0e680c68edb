#include "sketch/beyond/dense.h"

#include <algorithm>

#include "base/bytes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sketch/beyond/dense.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "base/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::beyond::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using metricdb::HWY_NAMESPACE::dot_pairs;
using metricdb::HWY_NAMESPACE::PairLanes;
using metricdb::HWY_NAMESPACE::PairTag;

namespace {

// Calls apply(tag, index) for each whole register of `count` elements, then for each one left over.
template <class Lane, class Apply>
HWY_INLINE void for_each_lanes(size_t count, Apply apply) {
  const hn::ScalableTag<Lane> d;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) apply(d, i);
  for (; i < count; ++i) apply(hn::CappedTag<Lane, 1>(), i);
}

template <class D>
HWY_INLINE auto load_as_doubles(D d, const void* floats, size_t i) {
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), static_cast<const float*>(floats) + i));
}

void widen(const uint8_t* halves, size_t count, float* out) {
  for_each_lanes<float>(count, [&](auto d, size_t i) HWY_ATTR {
    const hn::Rebind<hwy::float16_t, decltype(d)> narrow;
    const auto from = hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(halves) + i);
    hn::StoreU(hn::PromoteTo(d, from), d, out + i);
  });
}

void scale(const uint8_t* floats, size_t count, double factor, float* out) {
  for_each_lanes<double>(count, [&](auto d, size_t i) HWY_ATTR {
    const hn::Rebind<float, decltype(d)> narrow;
    const auto scaled = hn::Mul(load_as_doubles(d, floats, i), hn::Set(d, factor));
    hn::StoreU(hn::DemoteTo(narrow, scaled), narrow, out + i);
  });
}

double round_all(const uint8_t* floats, const float* centre, size_t count, double factor,
                 int16_t* out) {
  for_each_lanes<double>(count, [&](auto d, size_t i) HWY_ATTR {
    const hn::Rebind<int32_t, decltype(d)> words;
    const hn::Rebind<int16_t, decltype(d)> shorts;
    const auto offset = hn::Sub(load_as_doubles(d, floats, i), load_as_doubles(d, centre, i));
    const auto rounded = hn::DemoteTo(words, hn::Round(hn::Mul(offset, hn::Set(d, factor))));
    hn::StoreU(hn::DemoteTo(shorts, rounded), shorts, out + i);
  });
  const PairTag d;
  PairLanes squares = hn::Zero(d);
  size_t i = 0;
  for (; i + 2 * hn::Lanes(d) <= count; i += 2 * hn::Lanes(d)) {
    const PairLanes pairs = hn::LoadU(d, reinterpret_cast<const int32_t*>(out + i));
    squares = hn::Add(squares, dot_pairs(pairs, pairs));
  }
  double total = hn::GetLane(hn::SumOfLanes(d, squares));
  for (; i < count; ++i) total += out[i] * out[i];
  return total;
}

HWY_INLINE PairLanes add_product(PairLanes sum, PairLanes axes, const int16_t* row) {
  const auto pair = load<int32_t>(reinterpret_cast<const uint8_t*>(row));
  return hn::Add(sum, dot_pairs(axes, hn::Set(PairTag(), pair)));
}

void project_all(const int16_t* rows, size_t row_count, const int16_t* axes, size_t axis_blocks,
                 size_t pairs, int32_t* products) {
  const PairTag d;
  const size_t axis_count = axis_blocks * kAxisBlock;
  const size_t width = 2 * pairs;
  for (size_t axis = 0; axis < axis_count; axis += hn::Lanes(d)) {
    const auto* block = reinterpret_cast<const int32_t*>(axes + axis_element(axis, 0, pairs));
    size_t row = 0;
    for (; row + 4 <= row_count; row += 4) {
      PairLanes sum0 = hn::Zero(d), sum1 = sum0, sum2 = sum0, sum3 = sum0;
      for (size_t pair = 0; pair < pairs; ++pair) {
        const PairLanes weights = hn::LoadU(d, block + pair * kAxisBlock);
        const int16_t* from = rows + row * width + 2 * pair;
        sum0 = add_product(sum0, weights, from);
        sum1 = add_product(sum1, weights, from + width);
        sum2 = add_product(sum2, weights, from + 2 * width);
        sum3 = add_product(sum3, weights, from + 3 * width);
      }
      int32_t* to = products + row * axis_count + axis;
      hn::StoreU(sum0, d, to);
      hn::StoreU(sum1, d, to + axis_count);
      hn::StoreU(sum2, d, to + 2 * axis_count);
      hn::StoreU(sum3, d, to + 3 * axis_count);
    }
    for (; row < row_count; ++row) {
      PairLanes sum = hn::Zero(d);
      for (size_t pair = 0; pair < pairs; ++pair) {
        sum = add_product(sum, hn::LoadU(d, block + pair * kAxisBlock),
                          rows + row * width + 2 * pair);
      }
      hn::StoreU(sum, d, products + row * axis_count + axis);
    }
  }
}

using Floats = hn::CappedTag<float, kTileColumns / 2>;

HWY_INLINE void add_to_row(float factor, hn::Vec<Floats> left, hn::Vec<Floats> right, float* row) {
  const Floats d;
  hn::StoreU(hn::MulAdd(hn::Set(d, factor), left, hn::LoadU(d, row)), d, row);
  row += hn::Lanes(d);
  hn::StoreU(hn::MulAdd(hn::Set(d, factor), right, hn::LoadU(d, row)), d, row);
}

// Computes a tile of the product that is four rows high and two registers wide. Rows past the end
// repeat the last one and are not stored.
HWY_INLINE void multiply_tile(float factor, const MatrixView& a, const MatrixView& b,
                              const MatrixView& sum, size_t row, size_t column) {
  const Floats d;
  const size_t last = a.rows - 1;
  const float* a0 = &a.at(row, 0);
  const float* a1 = &a.at(std::min(row + 1, last), 0);
  const float* a2 = &a.at(std::min(row + 2, last), 0);
  const float* a3 = &a.at(std::min(row + 3, last), 0);
  auto left0 = hn::Zero(d), left1 = left0, left2 = left0, left3 = left0;
  auto right0 = left0, right1 = left0, right2 = left0, right3 = left0;
  const float* from = b.data + column;
  for (size_t k = 0, at = 0; k < a.columns; ++k, at += a.column_step) {
    const auto left = hn::LoadU(d, from + k * b.row_step);
    const auto right = hn::LoadU(d, from + k * b.row_step + hn::Lanes(d));
    left0 = hn::MulAdd(hn::Set(d, a0[at]), left, left0);
    right0 = hn::MulAdd(hn::Set(d, a0[at]), right, right0);
    left1 = hn::MulAdd(hn::Set(d, a1[at]), left, left1);
    right1 = hn::MulAdd(hn::Set(d, a1[at]), right, right1);
    left2 = hn::MulAdd(hn::Set(d, a2[at]), left, left2);
    right2 = hn::MulAdd(hn::Set(d, a2[at]), right, right2);
    left3 = hn::MulAdd(hn::Set(d, a3[at]), left, left3);
    right3 = hn::MulAdd(hn::Set(d, a3[at]), right, right3);
  }
  add_to_row(factor, left0, right0, &sum.at(row, column));
  if (row + 1 <= last) add_to_row(factor, left1, right1, &sum.at(row + 1, column));
  if (row + 2 <= last) add_to_row(factor, left2, right2, &sum.at(row + 2, column));
  if (row + 3 <= last) add_to_row(factor, left3, right3, &sum.at(row + 3, column));
}

void multiply(float factor, const MatrixView& a, const MatrixView& b, const MatrixView& sum) {
  // Block sizes, chosen so that a strip of `b` stays in the L1 cache and a block of `a` in L2.
  constexpr size_t kDepth = 128;
  constexpr size_t kHeight = 256;
  for (size_t k = 0; k < a.columns; k += kDepth) {
    const size_t depth = std::min(kDepth, a.columns - k);
    const MatrixView left = a.column_range(k, depth);
    const MatrixView right = b.row_range(k, depth);
    for (size_t top = 0; top < a.rows; top += kHeight) {
      for (size_t column = 0; column < b.columns; column += 2 * hn::Lanes(Floats())) {
        for (size_t row = top; row < std::min(top + kHeight, a.rows); row += 4) {
          multiply_tile(factor, left, right, sum, row, column);
        }
      }
    }
  }
}

}  // namespace
}  // namespace metricdb::beyond::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb::beyond {

HWY_EXPORT(widen);
HWY_EXPORT(scale);
HWY_EXPORT(round_all);
HWY_EXPORT(project_all);
HWY_EXPORT(multiply);

void widen_halves(const uint8_t* halves, size_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(widen)(halves, count, out);
}

void scale_floats(const uint8_t* floats, size_t count, double factor, float* out) {
  HWY_DYNAMIC_DISPATCH(scale)(floats, count, factor, out);
}

double round_to_integers(const uint8_t* floats, const float* centre, size_t count, double factor,
                         int16_t* out) {
  return HWY_DYNAMIC_DISPATCH(round_all)(floats, centre, count, factor, out);
}

void project(const int16_t* rows, size_t row_count, const int16_t* axes, size_t axis_blocks,
             size_t pairs, int32_t* products) {
  HWY_DYNAMIC_DISPATCH(project_all)(rows, row_count, axes, axis_blocks, pairs, products);
}

void multiply_add(float factor, const MatrixView& a, const MatrixView& b, const MatrixView& sum) {
  HWY_DYNAMIC_DISPATCH(multiply)(factor, a, b, sum);
}

}  // namespace metricdb::beyond
#endif
