#include "sketch/signature/kernels.h"

#include <algorithm>
#include <cstddef>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sketch/signature/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "sketch/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {

using Ints = hn::RebindToSigned<RowFloats>;
using Unsigneds = hn::RebindToUnsigned<RowFloats>;
using IntLanes = hn::Vec<Ints>;

HWY_INLINE IntLanes ones_in(hn::Vec<Unsigneds> bits) {
  return hn::BitCast(Ints(), hn::PopulationCount(bits));
}

// `growth` is the row's size minus the query's.
template <SignatureRule kRule>
HWY_INLINE hn::Vec<RowFloats> bound_of(IntLanes missing, IntLanes extra, IntLanes growth,
                                       IntLanes query_size, hn::Vec<RowFloats> grams_per_edit) {
  const RowFloats floats;
  if constexpr (kRule == SignatureRule::kHamming) {
    return hn::ConvertTo(floats, hn::Add(missing, extra));
  } else if constexpr (kRule == SignatureRule::kGrams) {
    const auto changed = hn::ConvertTo(floats, hn::Max(missing, extra));
    return hn::Max(hn::Ceil(hn::Div(changed, grams_per_edit)),
                   hn::ConvertTo(floats, hn::Abs(growth)));
  } else {
    // Counted in features, extra - missing = growth, so each count sharpens the other.
    missing = hn::Max(missing, hn::Sub(extra, growth));
    extra = hn::Add(missing, growth);
    if constexpr (kRule == SignatureRule::kLetters) {
      return hn::ConvertTo(floats, hn::Max(missing, extra));
    } else {
      const auto either = hn::Max(hn::Add(query_size, extra), hn::Set(Ints(), 1));
      const auto share =
          hn::Div(hn::ConvertTo(floats, hn::Add(missing, extra)), hn::ConvertTo(floats, either));
      // The quotient is lowered to allow for rounding, except at 1, which is exact. Many rows tie
      // at 1, and a top-k search can skip them only if their bound is not below it.
      const auto disjoint = hn::Eq(share, hn::Set(floats, 1));
      return hn::IfThenElse(disjoint, share, hn::Mul(share, hn::Set(floats, 1 - 0x1p-21F)));
    }
  }
}

// Between levels, GroupState::partial holds a row's `missing` and `extra`, and `bound` holds its
// `growth`, all as integers. kWords is the width of a single-level code, or 0 to read `level`.
template <SignatureRule kRule, size_t kWords>
size_t sift_by_rule(const SignatureQuery& query, SignatureLevel level, const uint8_t* groups,
                    size_t count, GroupMask* HWY_RESTRICT alive, GroupState* HWY_RESTRICT states) {
  constexpr size_t kColumnBytes = kGroupRows * sizeof(uint32_t);
  constexpr int kCountBits = 12;
  const RowFloats floats;
  const Ints ints;
  const Unsigneds words;
  if constexpr (kWords != 0) level = {0, kWords, true};
  const uint32_t* wanted = query.words + level.first_word;
  const auto size_mask = hn::Set(words, level.first_word == 0 ? query.size_mask : 0);
  const auto query_size = hn::Set(ints, static_cast<int32_t>(query.words[0] & query.size_mask));
  const auto grams_per_edit = hn::Set(floats, static_cast<float>(query.grams_per_edit));
  const auto limit = hn::Set(floats, query.limit);
  size_t groups_read = 0;
  for (size_t group = 0; group < count; ++group) {
    if (alive[group] == 0) continue;
    ++groups_read;
    uint32_t within = 0;
    for (size_t lane = 0; lane < kGroupRows; lane += hn::Lanes(floats)) {
      const uint8_t* column = groups + group * level.words * kColumnBytes + lane * sizeof(uint32_t);
      float* partial = states[group].partial.data() + lane;
      float* bounds = states[group].bound.data() + lane;
      auto missing = hn::Zero(ints);
      auto extra = hn::Zero(ints);
      const auto compare = [&](hn::Vec<Unsigneds> ours, hn::Vec<Unsigneds> theirs) HWY_ATTR {
        if constexpr (kRule == SignatureRule::kHamming) {
          missing = hn::Add(missing, ones_in(hn::Xor(ours, theirs)));
        } else {
          missing = hn::Add(missing, ones_in(hn::AndNot(theirs, ours)));
          extra = hn::Add(extra, ones_in(hn::AndNot(ours, theirs)));
        }
      };
      const auto first = load_lanes(words, column);
      compare(hn::AndNot(size_mask, hn::Set(words, wanted[0])), hn::AndNot(size_mask, first));
      for (size_t word = 1; word < level.words; ++word) {
        compare(hn::Set(words, wanted[word]), load_lanes(words, column + word * kColumnBytes));
      }
      auto growth = hn::Sub(hn::BitCast(ints, hn::And(first, size_mask)), query_size);
      if (level.first_word != 0) {
        const auto counts = hn::BitCast(ints, hn::LoadU(floats, partial));
        missing = hn::Add(missing, hn::And(counts, hn::Set(ints, (1 << kCountBits) - 1)));
        extra = hn::Add(extra, hn::ShiftRight<kCountBits>(counts));
        growth = hn::BitCast(ints, hn::LoadU(floats, bounds));
      }
      const auto bound = bound_of<kRule>(missing, extra, growth, query_size, grams_per_edit);
      within |= lanes_within(bound, limit) << lane;
      hn::StoreU(level.last ? bound : hn::BitCast(floats, growth), floats, bounds);
      if (!level.last) {
        const auto counts = hn::Or(missing, hn::ShiftLeft<kCountBits>(extra));
        hn::StoreU(hn::BitCast(floats, counts), floats, partial);
      }
    }
    alive[group] &= within;
  }
  return groups_read * level.words * kColumnBytes;
}

size_t sift_kernel(const SignatureQuery& query, SignatureLevel level, const uint8_t* groups,
                   size_t count, GroupMask* alive, GroupState* states) {
  using enum SignatureRule;
  // Short words and 64-bit hashes have 8-byte codes. There is so little work in a group that the
  // loop over columns would be noticeable, so they get an unrolled kernel.
  const bool tiny = level.first_word == 0 && level.words == 2 && level.last;
  auto sift = &sift_by_rule<kGrams, 0>;
  if (query.rule == kJaccard) sift = &sift_by_rule<kJaccard, 0>;
  if (query.rule == kLetters) sift = tiny ? &sift_by_rule<kLetters, 2> : &sift_by_rule<kLetters, 0>;
  if (query.rule == kHamming) sift = tiny ? &sift_by_rule<kHamming, 2> : &sift_by_rule<kHamming, 0>;
  return sift(query, level, groups, count, alive, states);
}

template <SignatureRule kRule>
void bound_boxes_by_rule(const SignatureQuery& query, size_t words, const uint8_t* boxes,
                         size_t stride, size_t count, float* bounds) {
  const Ints ints;
  const auto query_size = static_cast<int32_t>(query.words[0] & query.size_mask);
  const auto grams_per_edit = hn::Set(RowFloats(), static_cast<float>(query.grams_per_edit));
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* box = boxes + i * stride;
    int32_t missing = 0;
    int32_t extra = 0;
    for (size_t word = 0; word < words; ++word) {
      const uint8_t* masks = box + offsetof(SignatureBox, words) + 2 * word * sizeof(uint32_t);
      const uint32_t counted = word == 0 ? ~query.size_mask : ~uint32_t{0};
      const uint32_t ours = query.words[word];
      extra += static_cast<int32_t>(hwy::PopCount(load<uint32_t>(masks) & ~ours & counted));
      missing += static_cast<int32_t>(hwy::PopCount(ours & ~load<uint32_t>(masks + 4) & counted));
    }
    const auto growth_at = [&](size_t offset) {
      return static_cast<int32_t>(load<uint32_t>(box + offset) & query.size_mask) - query_size;
    };
    // The bound is least at this growth and rises on both sides, so take the nearest that the box
    // allows.
    const int32_t best = kRule == SignatureRule::kGrams ? 0 : extra - missing;
    const int32_t growth = std::min(std::max(best, growth_at(offsetof(SignatureBox, min_size))),
                                    growth_at(offsetof(SignatureBox, max_size)));
    bounds[i] = hn::GetLane(bound_of<kRule>(hn::Set(ints, missing), hn::Set(ints, extra),
                                            hn::Set(ints, growth), hn::Set(ints, query_size),
                                            grams_per_edit));
  }
}

void bound_boxes_kernel(const SignatureQuery& query, size_t words, const uint8_t* boxes,
                        size_t stride, size_t count, float* bounds) {
  using enum SignatureRule;
  auto bound = &bound_boxes_by_rule<kGrams>;
  if (query.rule == kJaccard) bound = &bound_boxes_by_rule<kJaccard>;
  if (query.rule == kLetters) bound = &bound_boxes_by_rule<kLetters>;
  if (query.rule == kHamming) bound = &bound_boxes_by_rule<kHamming>;
  bound(query, words, boxes, stride, count, bounds);
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(sift_kernel);
HWY_EXPORT(bound_boxes_kernel);

size_t sift_signatures(const SignatureQuery& query, SignatureLevel level, const uint8_t* groups,
                       size_t count, GroupMask* alive, GroupState* states) {
  return HWY_DYNAMIC_DISPATCH(sift_kernel)(query, level, groups, count, alive, states);
}

void bound_signature_boxes(const SignatureQuery& query, size_t words, const uint8_t* boxes,
                           size_t stride, size_t count, float* bounds) {
  HWY_DYNAMIC_DISPATCH(bound_boxes_kernel)(query, words, boxes, stride, count, bounds);
}

}  // namespace metricdb
#endif
