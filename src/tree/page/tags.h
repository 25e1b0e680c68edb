// Tags: the values of filter columns, as the tree sees them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/limits.h"

namespace metricdb {

// A filter column's value, reduced to 64 bits. Unequal values may share a tag.
using Tag = uint64_t;
inline constexpr size_t kTagBits = 64;

// How the tree treats one of a row's tags.
enum class TagKind : uint8_t {
  // A number such as a tenant's. Rows are grouped by it before they are clustered by their keys,
  // unless its values are too many; see tree/cluster/grouping.h.
  kGroup,
  // A number such as a date, which has no effect on where a row is stored.
  kRange,
  // A set of bits that stands for a set of labels. It has no such effect either.
  kLabels,
};

using TagKinds = std::array<TagKind, kMaxTags>;

// The tags from `low` to `high`, inclusive. For kLabels: the bits that all tags have, and those
// that any has.
struct TagRange {
  Tag low = 0;
  Tag high = 0;

  // The smallest range that covers both.
  TagRange with(TagRange other, TagKind kind) const {
    if (kind == TagKind::kLabels) return {low & other.low, high | other.high};
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  bool operator==(const TagRange&) const = default;
};

using TagRanges = std::array<TagRange, kMaxTags>;

}  // namespace metricdb
