#include "tree/change/vacuum.h"

#include "tree/change/deleted_keys.h"
#include "tree/change/restructure.h"
#include "tree/change/sweep.h"

namespace metricdb {
namespace {

// A region is rewritten once this share of its slots is dead. One that is less full than
// kFillToMerge is merged with a sibling, if the result leaves room for inserts. Chosen, not fitted.
constexpr double kDeadShareToRewrite = 0.2;
constexpr double kFillToMerge = 0.4;
constexpr double kMaxMergedFill = 0.85;
// A pass merges regions in pairs, so several are needed after most rows have been deleted.
constexpr int kMaxCompactionPasses = 4;

void remove_slots(const Index& index, Writer& writer, PageRef ref, const SlotSet& dead) {
  if (std::exchange(writer.meta().may_have_deleted_keys, 1) == 0) writer.save_meta();
  auto head = read_page<RegionHead>(index.store, ref);
  for (size_t group = 0; group < kMaxGroups; ++group)
    head.live.groups[group] &= ~dead.groups[group];
  writer.update(ref.block, head,
                std::clamp<size_t>(head.header.used, sizeof(RegionInfo), kPageBytes));
}

struct Occupancy {
  double dead_share;
  double fill;
};

Occupancy occupancy(const Index& index, const Meta& meta, const Entry& entry) {
  const RegionLayout layout(index.sketch(meta, entry.model), index.tag_columns);
  const RegionInfo region = read_region_info(index.store, layout, entry.child);
  const auto live = static_cast<double>(region.live.size());
  const size_t stored = std::max<size_t>(1, region.sealed_rows + region.tail_rows());
  const size_t key_bytes =
      (region.blob_bytes + (region.row_pages - 1) * RowPage::kCapacity / 2) / stored;
  return {1 - live / static_cast<double>(stored), live * layout.weight(key_bytes)};
}

// Returns whether it changed anything.
bool compact_region(const Index& index, Writer& writer, Path& path) {
  const Occupancy own = occupancy(index, writer.meta(), path.last().entry());
  std::optional<size_t> partner;
  if (own.fill > 0 && own.fill < kFillToMerge) {
    partner = nearest_sibling(index, writer.meta(), path);
    if (partner &&
        own.fill + occupancy(index, writer.meta(), path.last().node.entries[*partner]).fill >
            kMaxMergedFill) {
      partner.reset();
    }
  }
  if (!partner && own.dead_share < kDeadShareToRewrite) return false;
  rewrite_regions(index, writer, path, partner, path.last().entry().model, Measuring::kForbidden);
  return true;
}

// Visits regions from the last to the first, so that removing one moves none that is still to
// come. The cursor is only a list of entry numbers: if inserts shift them, a region waits for the
// next VACUUM. Returns whether it changed anything.
bool compact_tree(const Index& index, Tree tree, VacuumHooks& hooks) {
  std::array<size_t, kMaxHeight + 1> cursor{};  // by height
  cursor.fill(kMaxFanOut);
  bool changed = false;
  while (true) {
    hooks.pause();
    Writer writer(index.store, index.host);
    if (!writer.meta().roots[tree]) return changed;
    Path path = descend(index, writer.meta(), tree, [&](const Node& node) {
      return cursor[node.height] = std::min(cursor[node.height], node.entries.size() - 1);
    });
    const size_t top = path.steps.size();
    changed = compact_region(index, writer, path) || changed;
    size_t height = 1;
    for (; height <= top && cursor[height] == 0; ++height) cursor[height] = kMaxFanOut;
    if (height > top) return changed;
    --cursor[height];
  }
}

// Removes root nodes that have a single child node.
void lower_root(const Index& index, Tree tree) {
  Writer writer(index.store, index.host);
  PageRef& root = writer.meta().roots[tree];
  for (size_t height = 0; root;) {
    const Node node = read_node(index, root, height);
    if (node.height == 1 || node.entries.size() > 1) return;
    const Entry& only = node.entries[0];
    writer.retire(root.block);
    if (only.ball.centre) writer.retire(only.ball.centre.block);
    root = only.child;
    height = node.height - 1;
    writer.commit();
  }
}

}  // namespace

uint64_t remove_dead_rows(const Index& index, VacuumHooks& hooks) {
  uint64_t removed = 0;
  Vector<std::pair<size_t, RowId>> rows(index.host);
  sweep_regions(
      index, hooks,
      [&](PageRef head, const RegionInfo& region, const RegionLayout& layout, Writer* writer) {
        rows.clear();
        for_each_record(index.store, layout, region, region.live,
                        [&](size_t slot, const Row& row) { rows.emplace_back(slot, row.id); });
        SlotSet dead;
        for (const auto& [slot, id] : rows) {
          if (hooks.is_dead(id)) dead.add(slot);
        }
        if (dead.size() == 0) return;
        std::optional<Writer> own;
        remove_slots(index, writer != nullptr ? *writer : own.emplace(index.store, index.host),
                     head, dead);
        removed += dead.size();
      });
  return removed;
}

void compact(const Index& index, VacuumHooks& hooks) {
  drop_deleted_keys(index, hooks);
  for (const Tree tree : kTrees) {
    for (int pass = 0; pass < kMaxCompactionPasses && compact_tree(index, tree, hooks); ++pass) {
    }
  }
  for (const Tree tree : kTrees) lower_root(index, tree);
}

}  // namespace metricdb
