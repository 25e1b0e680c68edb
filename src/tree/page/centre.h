// A centre is the key at the middle of an entry's ball. It is a copy, on a page of its own.
#pragma once

#include "tree/page/node.h"

namespace metricdb {

struct CentrePage {
  static constexpr PageKind kKind = PageKind::kCentre;

  PageHeader header;
  uint32_t bytes = 0;
  std::array<uint8_t, 8156> key{};
};
static_assert(sizeof(CentrePage) == kPageBytes);

// A longer key cannot be a centre. An entry with only such keys has no ball.
inline constexpr size_t kMaxCentreBytes = sizeof(CentrePage::key);

inline PageRef create_centre(Writer& writer, Bytes key) {
  CentrePage page;
  page.bytes = key.size();
  std::ranges::copy(key, page.key.begin());
  const PageRef ref = writer.allocate();
  writer.create(ref, page, offsetof(CentrePage, key) + key.size());
  return ref;
}

inline ByteVector read_centre(const Index& index, PageRef ref) {
  const Pinned<CentrePage> page(index.store, ref);
  expect(page->bytes <= kMaxCentreBytes, "A centre is longer than its page.");
  return {page->key.begin(), page->key.begin() + page->bytes, index.host};
}

inline double distance_to_centre(const Index& index, Probe& probe, PageRef centre) {
  const ByteVector key = read_centre(index, centre);
  return probe.distance(span_of(key), kInfinity);
}

// One row's value for Ball::lead, rounded up.
inline float lead_of(double to_own, double to_rival) {
  const double lead = to_own * (1 + Triangle::kRounding) - to_rival;
  return std::isnan(lead) ? kFloatInfinity : round_up(lead);
}

// A rival's page belongs to a sibling entry. Once that has left the node, the page may be reused.
inline bool has_rival_among(const Entry& entry, const Node& node) {
  return entry.ball.rival &&
         std::any_of(node.entries.begin(), node.entries.end(),
                     [&](const Entry& other) { return other.ball.centre == entry.ball.rival; });
}

}  // namespace metricdb
