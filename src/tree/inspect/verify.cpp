#include "tree/inspect/verify.h"

#include "base/random.h"
#include "base/sort.h"
#include "tree/page/census.h"
#include "tree/page/centre.h"
#include "tree/page/row_batch.h"
#include "tree/page/tag_page.h"

namespace metricdb {
namespace {

RowDigest digest(const Row& row, const Index& index, Tree tree) {
  const Bytes key = tree == kKeyTree ? index.metric.canonical_form(row.key_bytes()) : Bytes{};
  return {row.id,
          scramble(hash_of({row.tags, index.tag_columns * sizeof(Tag)}) + tree) ^ hash_of(key)};
}

// An entry above the rows being checked.
struct Ancestor {
  const Entry* entry;
  const Node* node;
  ByteVector centre;
};

class Verifier {
 public:
  explicit Verifier(const Index& index)
      : index_(index), meta_(index.meta()), above_(index.host), digests_(index.host) {}

  Vector<RowDigest> run() {
    take_census(index_, meta_, true);
    expect(meta_.migrating != 0 || !meta_.old_model, "A model outlives its migration.");
    expect(meta_.roots[kKeyTree] || !meta_.model, "An empty index has a model.");
    for (const Tree tree : kTrees) {
      tree_ = tree;
      if (meta_.roots[tree]) check_node(meta_.roots[tree], 0);
    }
    const std::span<RowDigest> digests = span_of(digests_);
    sort_checking_cancel(digests_, [](RowDigest a, RowDigest b) { return a.id < b.id; });
    expect(std::ranges::adjacent_find(digests, {}, &RowDigest::id) == digests.end(),
           "A row is indexed twice.");
    return std::move(digests_);
  }

 private:
  void check_node(PageRef ref, size_t height) {
    const Node node = read_node(index_, ref, height);
    for (const Entry& entry : node.entries) {
      check_model(entry);
      ByteVector centre(index_.host);
      if (entry.ball.centre) {
        centre = read_centre(index_, entry.ball.centre);
        check_parent_distance(entry, span_of(centre));
      }
      above_.push_back({&entry, &node, std::move(centre)});
      node.height == 1 ? check_region(entry) : check_node(entry.child, node.height - 1);
      above_.pop_back();
    }
  }

  // A replaced model counts as its replacement.
  PageRef model_of(const Entry& entry) const {
    return entry.model && entry.model == meta_.replaced_model ? meta_.replacement : entry.model;
  }

  void check_model(const Entry& entry) const {
    const PageRef current = current_model(meta_, tree_);
    const PageRef model = model_of(entry);
    if (model == current) return;
    expect(meta_.migrating != 0 && (!model || model == meta_.old_model),
           "An entry has a model that the metapage does not name.");
    expect(above_.empty() || model_of(*above_.back().entry) != current,
           "An entry has an older model than its parent.");
  }

  // By how much d(a, b) and d(b, a) may differ through rounding. A stored distance may be either.
  double slack() const {
    const Sketch& sketch = index_.sketch(meta_, meta_.model);
    return sketch.has_expensive_distances() ? sketch.triangle().slack : 0;
  }

  bool agrees(StoredDistance stored, double distance) const {
    return stored.low <= distance + slack() && distance <= stored.high() + slack();
  }

  void check_parent_distance(const Entry& entry, Bytes centre) const {
    if (above_.empty() || !above_.back().entry->ball.centre || !entry.ball.to_parent.known())
      return;
    const Owned<Probe> probe = index_.metric.probe(span_of(above_.back().centre), index_.host);
    expect(agrees(entry.ball.to_parent, probe->distance(centre, kInfinity)),
           "A centre's distance to its parent's is wrong.");
  }

  void check_region(const Entry& entry) {
    const Sketch& sketch = index_.sketch(meta_, entry.model);
    const RegionLayout layout(sketch, index_.tag_columns);
    RowBatch batch(index_);
    const RegionInfo region = batch.add_region(layout, entry.child);
    expect(batch.rows().size() == region.live.size(), "A live slot has no record.");
    expect(region.has_centre != 0 || !entry.ball.centre,
           "A region lacks the distances to its centre.");
    verify_tag_page(index_, layout, region);
    batch.read_keys(batch.rows(), region.blob);
    for (const Row& row : batch.rows()) {
      index_.host.check_cancel();
      digests_.push_back(digest(row, index_, tree_));
      if (tree_ == kKeyTree) {
        expect(index_.metric.shape(row.key_bytes()) == meta_.shape, "A key has the wrong size.");
        expect(sketch.describes(row.code, row.key_bytes(), index_.metric, index_.host),
               "A row's code does not match its key.");
      }
    }
    for (const Ancestor& ancestor : above_) {
      check_tags(*ancestor.entry, batch.rows());
      check_box(*ancestor.entry, entry.model, batch.rows());
      if (ancestor.entry->ball.centre) check_ball(ancestor, batch.rows());
    }
  }

  void check_tags(const Entry& entry, std::span<const Row> rows) const {
    for (const Row& row : rows) {
      for (size_t column = 0; column < index_.tag_columns; ++column) {
        const TagRange range = entry.tags[column];
        expect(range.with({row.tag(column), row.tag(column)}, index_.tag_kinds[column]) == range,
               "A row's filter value lies outside an entry above it.");
      }
    }
  }

  void check_box(const Entry& entry, PageRef rows_model, std::span<const Row> rows) const {
    if (!entry.model) return;
    const Sketch& sketch = index_.sketch(meta_, entry.model);
    for (const Row& row : rows) {
      Box widened = entry.box;
      if (entry.model == rows_model) {
        sketch.widen(widened, row.code);
        if (widened == entry.box) continue;
        expect(&entry != above_.back().entry, "A row lies outside its region's box.");
      }
      // A box that was made from boxes, or with another model, may cover a row without containing
      // its code. So this checks that a search for the row would not rule the box out.
      index_.host.check_cancel();
      const Owned<Probe> probe = index_.metric.probe(row.key_bytes(), index_.host);
      float bound = 0;
      sketch.sieve(row.key_bytes(), *probe, index_.host)
          ->bound_boxes(entry.box.data(), 0, 1, &bound);
      expect(!(bound > probe->distance(row.key_bytes(), kInfinity)),
             "A row lies outside the box of an entry above it.");
    }
  }

  void check_ball(const Ancestor& ancestor, std::span<const Row> rows) const {
    const Ball& ball = ancestor.entry->ball;
    const bool is_region = ancestor.node->height == 1;
    const bool has_rival = has_rival_among(*ancestor.entry, *ancestor.node);
    for (const Row& row : rows) {
      index_.host.check_cancel();
      const Owned<Probe> probe = index_.metric.probe(row.key_bytes(), index_.host);
      const double distance = probe->distance(span_of(ancestor.centre), kInfinity);
      expect(distance <= ball.radius + slack(), "A row lies outside a covering radius.");
      expect(!is_region || agrees(row.to_centre, distance),
             "A row's distance to its centre is wrong.");
      expect(!has_rival || !(distance - distance_to_centre(index_, *probe, ball.rival) >
                             ball.lead + 2 * slack()),
             "A row lies beyond its region's hyperplane.");
    }
  }

  const Index& index_;
  Meta meta_;
  Tree tree_ = kKeyTree;
  Vector<Ancestor> above_;
  Vector<RowDigest> digests_;
};

}  // namespace

RowDigest RowDigest::of(const NewRow& row, const Index& index) {
  return digest(Row::of(row), index, tree_of(row));
}

Vector<RowDigest> verify(const Index& index) { return Verifier(index).run(); }

}  // namespace metricdb
