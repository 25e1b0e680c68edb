#include "tree/change/restructure.h"

#include <boost/container/static_vector.hpp>

#include "tree/cluster/position.h"
#include "tree/page/row_batch.h"

namespace metricdb {
namespace {

// A rewritten region keeps its blob until the blob's dead bytes exceed its live ones divided by
// this.
constexpr size_t kLiveBytesPerDeadByte = 5;

// A region that is being replaced, and where its rows lie in the batch.
struct Source {
  Entry entry;
  RegionInfo region;
  size_t first_row;
  size_t rows;
};

bool fit_one_region(const RegionLayout& layout, std::span<const Row> rows) {
  double weight = 0;
  for (const Row& row : rows) weight += layout.weight(row.place.bytes);
  return !rows.empty() && weight <= 1;
}

bool is_mostly_live(const RegionInfo& region, std::span<const Row> rows) {
  size_t live = 0;
  for (const Row& row : rows) live += row.has_long_key() ? row.place.bytes : 0;
  return region.blob_bytes - live <= live / kLiveBytesPerDeadByte;
}

void retire_centre(Writer& writer, const Entry& entry) {
  if (entry.ball.centre) writer.retire(entry.ball.centre.block);
}

void retire_region(const Index& index, Writer& writer, const Source& source,
                   Inheritance passed_on) {
  Vector<BlockId> blocks(index.host);
  list_region_blocks(source.entry.child, source.region, blocks);
  if (passed_on.blob_of == nullptr) list_blob_blocks(index.store, source.region.blob, blocks);
  for (const BlockId block : blocks) writer.retire(block);
  if (passed_on.ball == nullptr) retire_centre(writer, source.entry);
}

// Puts `fresh` into the last node of `path`, which has lost the entries that they replace. A node
// that this overfills or empties is itself replaced, in its parent. A node that is changed in
// place has the same rows beneath it before and after, which is what scans rely on.
void publish(const Index& index, Writer& writer, Loader& loader, Path& path, Vector<Entry> fresh) {
  for (size_t depth = path.steps.size(); depth-- > 0;) {
    Step& step = path.steps[depth];
    Vector<Entry>& entries = step.node.entries;
    Step* const above = depth > 0 ? &path.steps[depth - 1] : nullptr;
    const Entry* const parent = above != nullptr ? &above->entry() : nullptr;
    const size_t at = std::min(step.at, entries.size());
    entries.insert(entries.begin() + static_cast<ptrdiff_t>(at), fresh.begin(), fresh.end());

    // A scan may have measured to the node's former centre, so only a new node can get a new one.
    const bool regains_ball =
        parent != nullptr && !parent->ball.centre && loader.makes_ball_over(span_of(entries));
    if (!entries.empty() && entries.size() <= NodePage::capacity(index.tag_columns) &&
        !regains_ball) {
      loader.measure_to_parent(span_of(entries).subspan(at, fresh.size()), parent);
      update_node(index, writer, step.node);
      refresh_ancestors(index, writer, loader, path, depth);
      return;
    }
    writer.retire(step.node.ref.block);
    fresh = loader.load_nodes(span_of(entries), step.node.height, parent);
    if (above != nullptr) {
      retire_centre(writer, *parent);
      above->node.entries.erase(above->node.entries.begin() + static_cast<ptrdiff_t>(above->at));
    }
  }
  const size_t height = path.steps[0].node.height + 1;
  const PageRef root = fresh.empty() ? PageRef{} : loader.load_root(std::move(fresh), height);
  commit_root(index, writer, path.tree, root);
}

}  // namespace

void rewrite_regions(const Index& index, Writer& writer, Path& path, std::optional<size_t> partner,
                     PageRef model, Measuring measuring) {
  Meta& meta = writer.meta();
  Step& step = path.last();
  const PageRef old_model = step.entry().model;

  const RegionLayout old_layout(index.sketch(meta, old_model), index.tag_columns);
  Loader loader(index, writer, model, measuring);

  RowBatch batch(index);
  boost::container::static_vector<Source, 2> sources;
  for (const std::optional<size_t> at : {std::optional(step.at), partner}) {
    if (!at) continue;
    const Entry& entry = step.node.entries[*at];
    const size_t first_row = batch.rows().size();
    const RegionInfo region = batch.add_region(old_layout, entry.child);
    sources.push_back({entry, region, first_row, batch.rows().size() - first_row});
    meta.inserted_rows += region.tail_rows();
    if (old_model == meta.model) meta.outliers += region.outliers;
  }
  const std::span<Row> rows = batch.rows();
  // Not in VACUUM: the values of deleted rows stay counted, so all would seem rare.
  if (path.tree == kKeyTree && measuring == Measuring::kAllowed) {
    for (const Row& row : rows) count_tags(index, row, meta.tag_counts);
    revise_grouping(index, rows_beneath(span_of(path.steps[0].node.entries)), meta);
  }

  Inheritance inheritance;
  if (!partner && fit_one_region(loader.layout(), rows)) {
    if (is_mostly_live(sources[0].region, rows)) inheritance.blob_of = &sources[0].region;
    if (sources[0].entry.ball.centre) inheritance.ball = &sources[0].entry.ball;
  }
  if (model != old_model || inheritance.blob_of == nullptr ||
      (loader.makes_balls() && inheritance.ball == nullptr)) {
    for (const Source& source : sources) {
      batch.read_keys(rows.subspan(source.first_row, source.rows), source.region.blob);
    }
  }
  if (model != old_model) batch.encode(rows, loader.sketch());
  Vector<Entry> fresh(index.host);
  // Only VACUUM forbids measuring. It is meant to save space, so it reserves none.
  const Growth growth = measuring == Measuring::kAllowed ? Growth::kExpected : Growth::kUnknown;
  loader.load_regions(rows, fresh, growth, inheritance);

  for (const Source& source : sources) {
    retire_region(index, writer, source, inheritance);
    Vector<Entry>& entries = step.node.entries;
    entries.erase(std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) {
      return entry.child == source.entry.child;
    }));
  }
  publish(index, writer, loader, path, std::move(fresh));
}

void commit_root(const Index& index, Writer& writer, Tree tree, PageRef root) {
  Meta& meta = writer.meta();
  meta.roots[tree] = root;
  if (!meta.roots[kKeyTree]) {
    // The next key may have another shape.
    retire_model(index, writer, meta.model);
    retire_model(index, writer, meta.old_model);
    meta.trained_rows = meta.outliers = meta.next_training = meta.shape = 0;
    meta.migrating = meta.needs_training = 0;
    meta.ungrouped_columns = 0;
    meta.tag_counts = {};
  }
  writer.commit();
}

void retire_model(const Index& index, Writer& writer, PageRef& model) {
  Vector<BlockId> blocks(index.host);
  list_blob_blocks(index.store, model, blocks);
  for (const BlockId block : blocks) writer.retire(block);
  model = {};
}

void refresh_ancestors(const Index& index, Writer& writer, const Loader& loader, Path& path,
                       size_t depth) {
  for (; depth > 0; --depth) {
    Step& above = path.steps[depth - 1];
    loader.summarise(span_of(path.steps[depth].node.entries), above.entry());
    update_node(index, writer, above.node);
  }
}

std::optional<size_t> nearest_sibling(const Index& index, const Meta& meta, Path& path) {
  const TagColumns grouping = grouping_columns(index, meta);
  Step& step = path.last();
  const Entry& own = step.entry();
  const auto gaps_to = [&](size_t at) {
    const Entry& other = step.node.entries[at];
    return std::pair(tag_gaps(own.tags, other.tags, grouping),
                     position_gap(own.position, other.position));
  };
  std::optional<size_t> best;
  for (size_t at = 0; at < step.node.entries.size(); ++at) {
    if (at == step.at || step.node.entries[at].model != own.model) continue;
    if (!best || gaps_to(at) < gaps_to(*best)) best = at;
  }
  return best;
}

}  // namespace metricdb
