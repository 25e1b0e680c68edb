// Inner nodes. Each entry points to a child and bounds the rows beneath it.
#pragma once

#include "base/rounding.h"
#include "storage/writer.h"
#include "tree/page/index.h"

namespace metricdb {

inline constexpr size_t kMaxHeight = 24;

// A distance kept as a float: the true one lies between it and the next float up. NaN is unknown.
struct StoredDistance {
  float low = std::numeric_limits<float>::quiet_NaN();

  static StoredDistance of(double distance) { return {round_down(distance)}; }
  bool known() const { return !std::isnan(low); }
  double high() const { return std::nextafter(low, kFloatInfinity); }
};

// The M-tree's bounds on an entry's rows. They are kept only where distances are expensive.
struct Ball {
  PageRef centre;            // a copy of one key; none if the entry has no ball
  PageRef rival;             // the centre of a sibling, for the hyperplane rule; or none
  float radius = 0;          // the covering radius: at least distance(row, centre), for every row
  float lead = 0;            // at least distance(row, centre) - distance(row, rival), for every row
  StoredDistance to_parent;  // from `centre` to the centre of the parent entry
};

// Everything here but `rows` and `position` holds for every row beneath `child`.
struct Entry {
  PageRef child;      // a node or, at height 1, a region's head
  PageRef model;      // that `box` and `position` were computed with, and a region's codes
  uint32_t rows = 0;  // as of the last rewrite
  Ball ball;
  Position position{};
  Box box{};
  TagRanges tags{};  // a page holds only the index's columns
};
static_assert(offsetof(Entry, tags) == 240);

// Widens the tag ranges of `entry` to cover `other`.
inline void cover_tags(const Index& index, Entry& entry, const TagRanges& other) {
  for (size_t at = 0; at < index.tag_columns; ++at) {
    entry.tags[at] = entry.tags[at].with(other[at], index.tag_kinds[at]);
  }
}

struct NodePage {
  static constexpr PageKind kKind = PageKind::kNode;

  PageHeader header;
  uint32_t height = 0;
  uint32_t count = 0;
  std::array<uint8_t, 8152> entries{};

  static size_t stride(size_t tag_columns) {
    return offsetof(Entry, tags) + tag_columns * sizeof(TagRange);
  }
  static size_t capacity(size_t tag_columns) { return sizeof entries / stride(tag_columns); }

  // Tags beyond the index's columns must not be read.
  const Entry& entry(size_t at, size_t tag_columns) const {
    return *reinterpret_cast<const Entry*>(&entries[at * stride(tag_columns)]);
  }

  // Heights fall by one at each step down, so no damage can make a walk loop. Pass 0 for a root,
  // whose height is not known.
  void check(size_t expected_height, size_t tag_columns) const {
    expect(expected_height == 0 ? height >= 1 && height <= kMaxHeight : height == expected_height,
           "A node is at the wrong height.");
    expect(count >= 1 && count <= capacity(tag_columns), "A node's size is out of range.");
  }
};
static_assert(sizeof(NodePage) == kPageBytes);
inline constexpr size_t kMaxFanOut = sizeof(NodePage::entries) / offsetof(Entry, tags);

// A node copied from its page.
struct Node {
  PageRef ref;
  size_t height = 0;
  Vector<Entry> entries;
};

Node read_node(const Index& index, PageRef ref, size_t expected_height);
PageRef create_node(const Index& index, Writer& writer, size_t height,
                    std::span<const Entry> entries);
// Overwrites the node, which commits the writer's change if one is under way.
void update_node(const Index& index, Writer& writer, const Node& node);

// Calls visit(node) for the node and then for each beneath it.
template <class Visit>
void for_each_node(const Index& index, PageRef root, Visit&& visit, size_t expected_height = 0) {
  if (!root) return;
  index.host.check_cancel();
  const Node node = read_node(index, root, expected_height);
  visit(node);
  if (node.height == 1) return;
  for (const Entry& entry : node.entries) for_each_node(index, entry.child, visit, node.height - 1);
}

// Calls visit(entry) for each region's entry.
template <class Visit>
void for_each_region(const Index& index, PageRef root, Visit&& visit) {
  for_each_node(index, root, [&](const Node& node) {
    if (node.height > 1) return;
    for (const Entry& entry : node.entries) visit(entry);
  });
}

// A node on a path, and the index of the entry that the path follows.
struct Step {
  Node node;
  size_t at = 0;

  Entry& entry() { return node.entries[at]; }
};

// The nodes from a root down to a region's entry.
struct Path {
  Tree tree;
  Vector<Step> steps;  // from the root

  Step& last() { return steps.back(); }
};

// Goes down from a root that exists, asking choose(node) for the entry to follow.
template <class Choose>
Path descend(const Index& index, const Meta& meta, Tree tree, Choose&& choose) {
  Path path{tree, Vector<Step>(index.host)};
  PageRef ref = meta.roots[tree];
  size_t height = 0;
  do {
    Node node = read_node(index, ref, height);
    const size_t at = choose(node);
    ref = node.entries[at].child;
    height = node.height - 1;
    path.steps.push_back({std::move(node), at});
  } while (height > 0);
  return path;
}

inline uint64_t rows_beneath(std::span<const Entry> entries) {
  uint64_t rows = 0;
  for (const Entry& entry : entries) rows += entry.rows;
  return rows;
}

}  // namespace metricdb
