#include "sketch/beyond/column_scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sketch/beyond/column_scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "sketch/beyond/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::beyond::HWY_NAMESPACE {
namespace {

using Floats = hn::Rebind<float, Words>;
using Reals = hn::Vec<Floats>;

constexpr size_t kColumnStride = kGroupRows * kColumnBytes;

HWY_INLINE Pairs load_column(const uint8_t* from) {
  return hn::LoadU(Words(), reinterpret_cast<const int32_t*>(from));
}

HWY_INLINE Pairs broadcast(const std::array<uint16_t, 2>& pair) {
  return hn::Set(Words(), std::bit_cast<int32_t>(pair));
}

// `cells` has the two cell numbers in the top bits of its halves.
template <Term kTerm>
HWY_INLINE Pairs add_pair(Pairs total, Pairs cells, const PairAim& aim) {
  const Words d;
  const Pairs place = scale_pairs(cells, broadcast(aim.slope));
  Pairs gap = subtract_pairs(broadcast(aim.low), place);
  if constexpr (kTerm != Term::kCentreSquares) {
    gap = max_pairs(max_pairs(gap, subtract_pairs(place, broadcast(aim.high))), hn::Zero(d));
  }
  if constexpr (kTerm == Term::kGapMax) return max_pairs(total, gap);
  return hn::Add(total, dot_pairs(gap, kTerm == Term::kGapSum ? hn::Set(d, 0x10001) : gap));
}

// kBits is 0 for the sizes that have no code of their own.
template <Term kTerm, unsigned kBits>
HWY_INLINE Reals scan_cells(const LevelScan& scan, const uint8_t* lanes) {
  const Words d;
  const unsigned bits = kBits != 0 ? kBits : scan.bits;
  const Pairs top_bits = hn::Set(d, static_cast<int32_t>((0xffff0000U >> bits & 0xffff) * 0x10001));
  const PairAim* aim = scan.aims;
  Pairs total = hn::Zero(d);
  for (const uint8_t column : scan.columns) {
    const Pairs words = load_column(lanes + column * kColumnStride);
    HWY_UNROLL(4)
    for (int shift = 16 - static_cast<int>(bits); shift > 0; shift -= static_cast<int>(bits)) {
      total = add_pair<kTerm>(total, hn::And(hn::ShiftLeftSame(words, shift), top_bits), *aim++);
    }
    total = add_pair<kTerm>(total, hn::And(words, top_bits), *aim++);
  }
  if constexpr (kTerm == Term::kGapMax) {
    total = hn::Max(hn::ShiftRight<16>(total), hn::And(total, hn::Set(d, 0xffff)));
  }
  return hn::ConvertTo(Floats(), total);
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

template <Term kTerm, unsigned kBits>
size_t scan_groups(const LevelScan scan, const uint8_t* groups, size_t count, GroupMask* alive,
                   GroupState* states) {
  const Words words;
  const Floats d;
  const bool squared = is_squared(kTerm);
  const Reals unit = hn::Set(d, squared ? scan.unit * scan.unit : scan.unit);
  size_t scanned = 0;
  for (size_t group = 0; group < count; ++group) {
    if (alive[group] == 0) continue;
    ++scanned;
    unsigned dropped = 0;
    for (size_t lane = 0; lane < kGroupRows; lane += hn::Lanes(d)) {
      if ((alive[group] >> lane & ((1U << hn::Lanes(d)) - 1)) == 0) continue;
      const uint8_t* lanes = groups + group * scan.width * kColumnStride + lane * kColumnBytes;
      Reals partial = hn::Mul(scan_cells<kTerm, kBits>(scan, lanes), unit);
      float* kept = &states[group].partial[lane];
      if (!scan.first) partial = combine(kTerm, partial, hn::LoadU(d, kept));
      hn::StoreU(partial, d, kept);

      const Pairs trailer = load_column(lanes + (scan.width - 1) * kColumnStride);
      const Reals rest = hn::Mul(hn::ConvertTo(d, hn::And(trailer, hn::Set(words, 0xffff))),
                                 hn::Set(d, scan.rest.slope));
      const Reals gap =
          gap_between(rest, rest, hn::Set(d, scan.rest.low), hn::Set(d, scan.rest.high));
      const Reals total = combine(kTerm, partial, squared ? hn::Mul(gap, gap) : gap);
      const auto clamped = hn::RebindMask(d, hn::Lt(trailer, hn::Zero(words)));
      const Reals error = hn::Add(hn::BitCast(d, hn::And(trailer, hn::Set(words, 0x7fff0000))),
                                  hn::IfThenElseZero(clamped, hn::Set(d, scan.outside)));
      // An infinite error makes this infinite or NaN, and either keeps the row.
      const Reals most = hn::Add(hn::Set(d, scan.reach), error);
      dropped |= bits_of(hn::Gt(total, squared ? hn::Mul(most, hn::Abs(most)) : most)) << lane;
      if (scan.last) {
        const Reals norm = squared ? hn::Sqrt(total) : total;
        hn::StoreU(hn::Sub(norm, error), d, &states[group].bound[lane]);
      }
    }
    alive[group] &= ~dropped;
  }
  return scanned;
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
  const hn::Rebind<uint16_t, Words> narrow;
  const auto cells = hn::LoadU(narrow, reinterpret_cast<const uint16_t*>(from) + lane);
  return hn::ConvertTo(Floats(), hn::PromoteTo(Words(), cells));
}

// The last lane of `high` is the rectangle's error, which a slope of zero leaves out.
void scan_boxes(Term term, const RectangleAim& aim, const uint8_t* rectangles, size_t stride,
                size_t count, float* norms) {
  const Floats d;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* rectangle = rectangles + i * stride;
    Reals total = hn::Zero(d);
    for (size_t lane = 0; lane < Rectangle::kLanes; lane += hn::Lanes(d)) {
      const Reals slope = hn::LoadU(d, &aim.slope[lane]);
      const Reals gap =
          gap_between(hn::Mul(load_cells(rectangle + offsetof(Rectangle, low), lane), slope),
                      hn::Mul(load_cells(rectangle + offsetof(Rectangle, high), lane), slope),
                      hn::LoadU(d, &aim.low[lane]), hn::LoadU(d, &aim.high[lane]));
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
  return HWY_DYNAMIC_DISPATCH(scan_any)(scan, groups, count, alive, states);
}

void scan_rectangles(Term term, const RectangleAim& aim, const uint8_t* rectangles, size_t stride,
                     size_t count, float* norms) {
  HWY_DYNAMIC_DISPATCH(scan_boxes)(term, aim, rectangles, stride, count, norms);
}

}  // namespace metricdb::beyond
#endif
