// Bulk-loads rows into regions, and entries into nodes, on pages that nothing links yet.
#pragma once

#include "tree/cluster/partition.h"
#include "tree/page/region_writer.h"

namespace metricdb {

// Whether a change may call the distance. VACUUM may not, so what it merges has no ball.
enum class Measuring { kAllowed, kForbidden };

// What a region that is rewritten without splitting or merging passes on to its replacement.
struct Inheritance {
  const RegionInfo* blob_of = nullptr;  // its long keys stay where they are
  const Ball* ball = nullptr;           // the rows know their distances to its centre
};

class Loader {
 public:
  // New regions get `model`.
  Loader(const Index& index, Writer& writer, PageRef model, Measuring measuring);

  const RegionLayout& layout() const { return layout_; }
  const Sketch& sketch() const { return sketch_; }
  TagColumns grouping() const { return grouping_; }
  bool makes_balls() const { return triangle_ != nullptr; }
  // Whether a new node over these entries would get a ball.
  bool makes_ball_over(std::span<const Entry> children) const;

  // Writes regions for `rows`, and appends their entries. The rows need their codes. They need
  // their long keys too, unless the blob and any ball are inherited. To inherit they must fit one
  // region.
  void load_regions(std::span<const Row> rows, Vector<Entry>& entries,
                    Growth growth = Growth::kUnknown, Inheritance inheritance = {});

  // Puts entries into new nodes of the given height, and returns the nodes' entries. `former`,
  // if given, is the entry of the node that they were in.
  Vector<Entry> load_nodes(std::span<const Entry> entries, size_t height, const Entry* former);

  // Returns the root of a tree over one or more entries of the given height.
  PageRef load_root(Vector<Entry> entries, size_t height);

  // Brings an entry's row count, tags and, if its children share a model, box up to date.
  void summarise(std::span<const Entry> children, Entry& entry) const;

  // Measures from the entries' centres to their parent's, if it is given.
  void measure_to_parent(std::span<Entry> entries, const Entry* parent) const;

 private:
  Ball make_region_ball(std::span<Row> rows, std::span<const Point> points, const Position& middle);
  Ball make_node_ball(std::span<Entry> children, const Position& middle);
  void set_rival(Ball& ball, std::span<const Row> rows, const Ball& rival) const;

  const Index& index_;
  Writer& writer_;
  PageRef model_;
  const Sketch& sketch_;
  RegionLayout layout_;
  Measuring measuring_;
  const Triangle* triangle_;
  TagColumns grouping_;
  Partitioner partitioner_;
};

}  // namespace metricdb
