#include "tree/change/insert.h"

#include "base/random.h"
#include "tree/change/deleted_keys.h"
#include "tree/change/restructure.h"
#include "tree/change/retrain.h"
#include "tree/cluster/position.h"
#include "tree/page/centre.h"
#include "tree/page/region_writer.h"

namespace metricdb {
namespace {

// A region with more bytes of long keys splits without its sibling, to copy fewer of them.
constexpr size_t kMaxSharedKeyBytes = size_t{256} << 10;

// The new row's code and position under one model.
struct Coded {
  PageRef model;
  const Sketch* sketch;
  ByteVector code;
  Position position;
  size_t outliers;
};

class Insertion {
 public:
  Insertion(const Index& index, const NewRow& row)
      : index_(index),
        tree_(tree_of(row)),
        row_(Row::of(row)),
        shape_(row.key ? index.check_key(*row.key, std::nullopt) : 0),
        tags_(row_.tag_ranges(index.tag_columns)),
        coded_(index.host) {}

  // Computing the code may be most of the work, so it is done before taking the writer lock.
  void encode_early() {
    const Meta meta = index_.meta();
    if (has_other_shape(meta)) return;
    try {
      coded_in(meta, current_model(meta, tree_));
    } catch (const StalePage&) {
      // The model has just been replaced. place() reads the new one.
    }
  }

  bool has_other_shape(const Meta& meta) const {
    return tree_ == kKeyTree && meta.roots[kKeyTree] && shape_ != meta.shape;
  }

  // Returns about how many rows the tree has.
  uint64_t place(Writer& writer) {
    const Meta& meta = writer.meta();
    if (has_other_shape(meta)) index_.check_shape(shape_, meta.shape);
    while (true) {
      // A rewrite removes the whole tree if VACUUM has left it no row.
      if (!meta.roots[tree_]) {
        create_tree(writer);
        return 1;
      }
      Path path =
          descend(index_, meta, tree_, [&](const Node& node) { return choose(meta, node); });
      const Entry& entry = path.last().entry();
      const RegionLayout layout(index_.sketch(meta, entry.model), index_.tag_columns);
      auto head = read_page<RegionHead>(index_.store, entry.child);
      layout.check(head);
      if (!layout.has_room(head)) {
        make_room(writer, path, layout, head);
        continue;
      }
      for (Step& step : path.steps) widen(writer, step);
      const Coded& coded = coded_in(meta, entry.model);
      row_.code = coded.code.data();
      head.outliers += coded.outliers;
      append_to_region(index_, writer, layout, entry.child.block, head, row_);
      return rows_beneath(span_of(path.steps[0].node.entries)) + head.tail_rows();
    }
  }

 private:
  // The result is valid until the next call.
  const Coded& coded_in(const Meta& meta, PageRef model) {
    for (const Coded& coded : coded_) {
      if (coded.model == model) return coded;
    }
    const Sketch& sketch = index_.sketch(meta, model);
    ByteVector code(sketch.code_bytes(), index_.host);
    const Bytes key = row_.key_bytes();
    const size_t outliers = sketch.encode({&key, 1}, code.data(), index_.metric, index_.host);
    const Position position = sketch.position(code.data());
    return coded_.emplace_back(Coded{model, &sketch, std::move(code), position, outliers});
  }

  void create_tree(Writer& writer) {
    Meta& meta = writer.meta();
    const PageRef model = current_model(meta, tree_);
    row_.code = coded_in(meta, model).code.data();
    Loader loader(index_, writer, model, Measuring::kAllowed);
    Vector<Entry> entries(index_.host);
    loader.load_regions({&row_, 1}, entries);
    const PageRef root = loader.load_root(std::move(entries), 1);
    meta.roots[tree_] = root;
    if (tree_ == kKeyTree) meta.shape = shape_;
    writer.commit();
  }

  // The entry with the nearest filter values, and among those the nearest position.
  size_t choose(const Meta& meta, const Node& node) {
    const TagColumns grouping = grouping_columns(index_, meta);
    size_t best = 0;
    std::pair<TagGaps, float> least;
    for (size_t at = 0; at < node.entries.size(); ++at) {
      const Entry& entry = node.entries[at];
      const Coded& coded = coded_in(meta, entry.model);
      const std::pair cost(tag_gaps(entry.tags, tags_, grouping),
                           static_cast<float>(position_gap(entry.position, coded.position)) +
                               coded.sketch->widening_cost(entry.box, coded.code.data()));
      if (at == 0 || cost < least) std::tie(best, least) = std::pair(at, cost);
    }
    return best;
  }

  // As in a B*-tree, a full region splits together with its nearest sibling, two into three. That
  // leaves regions fuller, so searches read fewer pages. It doubles the rows to rewrite, which is
  // not worthwhile where distances are expensive or keys are long.
  void make_room(Writer& writer, Path& path, const RegionLayout& layout, const RegionInfo& region) {
    const PageRef model = path.last().entry().model;
    const bool shares = region.live.size() > layout.max_rows() && layout.deep_bytes() > 0 &&
                        region.blob_bytes <= kMaxSharedKeyBytes &&
                        !index_.sketch(writer.meta(), model).has_expensive_distances();
    rewrite_regions(index_, writer, path,
                    shares ? nearest_sibling(index_, writer.meta(), path) : std::nullopt, model,
                    Measuring::kAllowed);
  }

  void widen(Writer& writer, Step& step) {
    Entry& entry = step.entry();
    const Entry before = entry;
    const Coded& coded = coded_in(writer.meta(), entry.model);
    coded.sketch->widen(entry.box, coded.code.data());
    cover_tags(index_, entry, tags_);
    if (entry.ball.centre) widen_ball(step);
    if (!std::ranges::equal(bytes_of(&before), bytes_of(&entry))) {
      update_node(index_, writer, step.node);
    }
  }

  void widen_ball(Step& step) {
    Ball& ball = step.entry().ball;
    if (!probe_) probe_ = index_.metric.probe(row_.key_bytes(), index_.host);
    const double distance = distance_to_centre(index_, *probe_, ball.centre);
    row_.to_centre =
        StoredDistance::of(distance);  // the last step is the region's, so that one stays
    ball.radius = std::max(ball.radius, round_up(distance));
    if (has_rival_among(step.entry(), step.node)) {
      const double to_rival = distance_to_centre(index_, *probe_, ball.rival);
      ball.lead = std::max(ball.lead, lead_of(distance, to_rival));
    } else {
      ball.rival = {};
    }
  }

  const Index& index_;
  Tree tree_;
  Row row_;
  uint32_t shape_;
  TagRanges tags_;
  Vector<Coded> coded_;
  Owned<Probe> probe_;
};

}  // namespace

void insert_row(const Index& index, const NewRow& row, TableRows& table) {
  Insertion insertion(index, row);
  insertion.encode_early();
  uint64_t rows = 0;
  {
    Writer writer(index.store, index.host);
    finish_model_replacement(index, writer);
    if (insertion.has_other_shape(writer.meta())) drop_tree_if_dead(index, writer, table);
    rows = insertion.place(writer);
    if (!row.key) return;
    if (writer.meta().migrating != 0) advance_migration(index, writer, scramble(row.id));
    if (!is_training_due(writer.meta(), rows)) return;
  }
  retrain(index, rows);
}

}  // namespace metricdb
