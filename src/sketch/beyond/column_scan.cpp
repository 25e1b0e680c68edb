#include "sketch/beyond/column_scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sketch/beyond/column_scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "base/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::beyond::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using metricdb::HWY_NAMESPACE::dot_pairs;
using metricdb::HWY_NAMESPACE::max_pairs;
using metricdb::HWY_NAMESPACE::PairLanes;
using metricdb::HWY_NAMESPACE::PairTag;
using metricdb::HWY_NAMESPACE::scale_pairs;
using metricdb::HWY_NAMESPACE::shift_pairs_left;
using metricdb::HWY_NAMESPACE::subtract_pairs;

namespace {

using Floats = hn::Rebind<float, PairTag>;
using Reals = hn::Vec<Floats>;

HWY_INLINE PairLanes load_column(const uint8_t* from) {
  return hn::LoadU(PairTag(), reinterpret_cast<const int32_t*>(from));
}

HWY_INLINE PairLanes broadcast(const std::array<uint16_t, 2>& pair) {
  return hn::Set(PairTag(), std::bit_cast<int32_t>(pair));
}

// Adds the gaps of two coordinates to `total`. Their cell numbers are in the top bits of the two
// halves of each lane of `cells`.
template <Term kTerm>
HWY_INLINE PairLanes add_pair(PairLanes total, PairLanes cells,
                              const PairCoefficients& coefficients) {
  const PairTag d;
  const PairLanes place = scale_pairs(cells, broadcast(coefficients.slope));
  PairLanes gap = subtract_pairs(broadcast(coefficients.low), place);
  if constexpr (kTerm != Term::kCentreSquares) {
    gap =
        max_pairs(max_pairs(gap, subtract_pairs(place, broadcast(coefficients.high))), hn::Zero(d));
  }
  if constexpr (kTerm == Term::kGapMax) return max_pairs(total, gap);
  return hn::Add(total, dot_pairs(gap, kTerm == Term::kGapSum ? hn::Set(d, 0x10001) : gap));
}

// Totals the gaps of two slices, a slice being as many rows of a group as fit one register. Two at
// a time share the loads of the coefficients. kBits is the size of a cell, or 0 to read it from
// `scan`.
template <Term kTerm, unsigned kBits>
HWY_INLINE void scan_cells(const LevelScan& scan, const uint8_t* left, const uint8_t* right,
                           PairLanes& left_total, PairLanes& right_total) {
  const int bits = static_cast<int>(kBits != 0 ? kBits : scan.bits);
  const PairLanes top_bits =
      hn::Set(PairTag(), static_cast<int32_t>((0xffff0000U >> bits & 0xffff) * 0x10001));
  const PairCoefficients* coefficients = scan.coefficients;
  for (const uint8_t column : scan.columns) {
    const PairLanes left_words = load_column(left + column * kColumnStride);
    const PairLanes right_words = load_column(right + column * kColumnStride);
    HWY_UNROLL(4)
    for (int shift = 16 - bits; shift >= 0; shift -= bits, ++coefficients) {
      const auto cells = [&](PairLanes words) HWY_ATTR {
        if (kBits == 8 && shift > 0) return shift_pairs_left<8>(words);
        return hn::And(shift > 0 ? hn::ShiftLeftSame(words, shift) : words, top_bits);
      };
      left_total = add_pair<kTerm>(left_total, cells(left_words), *coefficients);
      right_total = add_pair<kTerm>(right_total, cells(right_words), *coefficients);
    }
  }
}

HWY_INLINE Reals gap_between(Reals low_place, Reals high_place, Reals low, Reals high) {
  return hn::Max(hn::Max(hn::Sub(low_place, high), hn::Sub(low, high_place)), hn::Zero(Floats()));
}

HWY_INLINE Reals combine(Term term, Reals a, Reals b) {
  return term == Term::kGapMax ? hn::Max(a, b) : hn::Add(a, b);
}

template <class Mask>
HWY_INLINE unsigned bits_of(Mask mask) {
  std::array<uint8_t, 8> bytes{};
  hn::StoreMaskBits(Floats(), mask, bytes.data());
  return load<uint16_t>(bytes.data());
}

// Adds a slice's total for this level to its state, and then applies the residual and the error.
// Returns a bit for each row that is ruled out.
template <Term kTerm>
HWY_INLINE unsigned finish_slice(const LevelScan& scan, PairLanes cells, const uint8_t* slice,
                                 GroupState& state, size_t lane) {
  const PairTag words;
  const Floats d;
  const bool squared = is_squared(kTerm);
  if constexpr (kTerm == Term::kGapMax) {
    cells = hn::Max(hn::ShiftRight<16>(cells), hn::And(cells, hn::Set(words, 0xffff)));
  }
  const Reals unit = hn::Set(d, squared ? scan.unit * scan.unit : scan.unit);
  Reals partial = hn::Mul(hn::ConvertTo(d, cells), unit);
  if (!scan.first) partial = combine(kTerm, partial, hn::LoadU(d, &state.partial[lane]));
  hn::StoreU(partial, d, &state.partial[lane]);

  const PairLanes trailer = load_column(slice + (scan.width - 1) * kColumnStride);
  const Reals residual = hn::Mul(hn::ConvertTo(d, hn::And(trailer, hn::Set(words, 0xffff))),
                                 hn::Set(d, scan.residual.slope));
  const Reals low = hn::Set(d, scan.residual.low);
  const Reals gap = kTerm == Term::kCentreSquares
                        ? hn::Sub(residual, low)
                        : gap_between(residual, residual, low, hn::Set(d, scan.residual.high));
  const Reals total = combine(kTerm, partial, squared ? hn::Mul(gap, gap) : gap);
  const auto clamped = hn::RebindMask(d, hn::Lt(trailer, hn::Zero(words)));
  const Reals error = hn::Add(hn::BitCast(d, hn::And(trailer, hn::Set(words, 0x7fff0000))),
                              hn::IfThenElseZero(clamped, hn::Set(d, scan.outside)));
  if (scan.last) {
    hn::StoreU(hn::Sub(squared ? hn::Sqrt(total) : total, error), d, &state.bound[lane]);
  }
  // An infinite error makes this infinite or NaN, and either keeps the row.
  const Reals allowed = hn::Add(hn::Set(d, scan.threshold), error);
  return bits_of(hn::Gt(total, squared ? hn::Mul(allowed, hn::Abs(allowed)) : allowed)) << lane;
}

// First lists the slices that still have a candidate, because a branch on each would often be
// mispredicted. `scan` is passed by value so that the compiler knows that no store changes it.
template <Term kTerm, unsigned kBits>
size_t scan_groups(const LevelScan scan, const uint8_t* groups, size_t count, GroupMask* alive,
                   GroupState* states) {
  const size_t lanes = hn::Lanes(PairTag());
  std::array<uint16_t, kMaxScanGroups * kGroupRows + 1> first_rows;
  size_t slices = 0;
  size_t live_groups = 0;
  for (size_t group = 0; group < count; ++group) {
    live_groups += alive[group] != 0 ? 1 : 0;
    for (size_t lane = 0; lane < kGroupRows; lane += lanes) {
      first_rows[slices] = group * kGroupRows + lane;
      slices += (alive[group] >> lane & ((1U << lanes) - 1)) != 0 ? 1 : 0;
    }
  }
  const auto codes_of = [&](size_t row) {
    return groups + row / kGroupRows * scan.width * kColumnStride + row % kGroupRows * kColumnBytes;
  };
  const auto finish = [&](size_t row, PairLanes cells) HWY_ATTR __attribute__((always_inline)) {
    const size_t group = row / kGroupRows;
    alive[group] &=
        ~finish_slice<kTerm>(scan, cells, codes_of(row), states[group], row % kGroupRows);
  };
  const size_t chunks = 2 * lanes * scan.width * kColumnBytes / PrefetchQueue::kChunkBytes + 1;
  for (size_t i = 0; i < slices; i += 2) {
    if (scan.prefetches != nullptr) scan.prefetches->issue(chunks);
    const size_t left = first_rows[i];
    const size_t right = first_rows[std::min(i + 1, slices - 1)];
    PairLanes left_total = hn::Zero(PairTag());
    PairLanes right_total = left_total;
    scan_cells<kTerm, kBits>(scan, codes_of(left), codes_of(right), left_total, right_total);
    finish(left, left_total);
    if (right != left) finish(right, right_total);
  }
  return live_groups;
}

template <Term kTerm, class... Arguments>
size_t scan_term(const LevelScan& scan, Arguments... arguments) {
  if (scan.bits == 8) return scan_groups<kTerm, 8>(scan, arguments...);
  if (scan.bits == 4) return scan_groups<kTerm, 4>(scan, arguments...);
  return scan_groups<kTerm, 0>(scan, arguments...);
}

size_t scan_any(const LevelScan& scan, const uint8_t* groups, size_t count, GroupMask* alive,
                GroupState* states) {
  switch (scan.term) {
    case Term::kCentreSquares:
      return scan_term<Term::kCentreSquares>(scan, groups, count, alive, states);
    case Term::kGapSquares:
      return scan_term<Term::kGapSquares>(scan, groups, count, alive, states);
    case Term::kGapSum:
      return scan_term<Term::kGapSum>(scan, groups, count, alive, states);
    case Term::kGapMax:
      return scan_term<Term::kGapMax>(scan, groups, count, alive, states);
  }
  return 0;
}

HWY_INLINE Reals load_cells(const uint8_t* from, size_t lane) {
  const hn::Rebind<uint16_t, PairTag> narrow;
  const auto cells = hn::LoadU(narrow, reinterpret_cast<const uint16_t*>(from) + lane);
  return hn::ConvertTo(Floats(), hn::PromoteTo(PairTag(), cells));
}

// The last lane loaded from Rectangle::high is really its error. That lane's slope is zero, so it
// adds nothing.
void scan_boxes(Term term, const RectangleCoefficients& coefficients, const uint8_t* rectangles,
                size_t stride, size_t count, float* norms) {
  const Floats d;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* rectangle = rectangles + i * stride;
    Reals total = hn::Zero(d);
    for (size_t lane = 0; lane < Rectangle::kLanes; lane += hn::Lanes(d)) {
      const Reals slope = hn::LoadU(d, &coefficients.slope[lane]);
      const Reals gap = gap_between(
          hn::Mul(load_cells(rectangle + offsetof(Rectangle, low), lane), slope),
          hn::Mul(load_cells(rectangle + offsetof(Rectangle, high), lane), slope),
          hn::LoadU(d, &coefficients.low[lane]), hn::LoadU(d, &coefficients.high[lane]));
      total = combine(term, total, is_squared(term) ? hn::Mul(gap, gap) : gap);
    }
    const float norm =
        hn::GetLane(term == Term::kGapMax ? hn::MaxOfLanes(d, total) : hn::SumOfLanes(d, total));
    norms[i] = is_squared(term) ? std::sqrt(norm) : norm;
  }
}

}  // namespace
}  // namespace metricdb::beyond::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb::beyond {

HWY_EXPORT(scan_any);
HWY_EXPORT(scan_boxes);

size_t scan_level(const LevelScan& scan, const uint8_t* groups, size_t count, GroupMask* alive,
                  GroupState* states) {
  size_t live_groups = 0;
  for (size_t first = 0; first < count; first += kMaxScanGroups) {
    live_groups += HWY_DYNAMIC_DISPATCH(scan_any)(scan, groups + first * scan.width * kColumnStride,
                                                  std::min(kMaxScanGroups, count - first),
                                                  alive + first, states + first);
  }
  return live_groups;
}

void scan_rectangles(Term term, const RectangleCoefficients& coefficients,
                     const uint8_t* rectangles, size_t stride, size_t count, float* norms) {
  HWY_DYNAMIC_DISPATCH(scan_boxes)(term, coefficients, rectangles, stride, count, norms);
}

}  // namespace metricdb::beyond
#endif
