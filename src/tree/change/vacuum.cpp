#include "tree/change/vacuum.h"

#include "tree/change/restructure.h"
#include "tree/page/census.h"

namespace metricdb {
namespace {

// A pass over this few regions is made with the writer lock held, and so is the last.
constexpr size_t kFewRegions = 8;
constexpr size_t kMostUnlockedPasses = 16;

constexpr double kDeadShareToRewrite = 0.2;
constexpr double kFillToMerge = 0.4;
constexpr double kMostMergedFill = 0.85;
constexpr int kMostCompactionPasses = 4;

constexpr uint32_t kFewPages = 1 << 15;
constexpr uint32_t kPagesPerLostPage = 100;

struct RegionRef {
  PageRef head;
  PageRef model;
};

// Inserts go on during a pass, and may copy dead rows into new regions. Those have new stamps, so
// passes are repeated over the regions not yet seen, until there are none.
class Removal {
 public:
  Removal(const Index& index, VacuumHooks& hooks)
      : index_(index), hooks_(hooks), seen_(index.host), unseen_(index.host), rows_(index.host) {}

  uint64_t run() {
    for (size_t pass = 0;; ++pass) {
      Meta meta;
      {
        Writer writer(index_.store, index_.host);
        meta = writer.meta();
        list_unseen(meta);
        if (unseen_.size() <= kFewRegions || pass == kMostUnlockedPasses) {
          for (const RegionRef& region : unseen_) {
            remove(writer, region.head, find_dead(meta, region));
          }
          return removed_;
        }
      }
      for (const RegionRef& region : unseen_) {
        hooks_.pause();
        try {
          const SlotSet dead = find_dead(meta, region);
          if (dead.any_in_groups(0, kMaxGroups)) {
            Writer writer(index_.store, index_.host);
            remove(writer, region.head, dead);
          }
          seen_.push_back(region.head);
        } catch (const StalePage&) {
          // Replaced. If it is damaged instead, the last pass says so.
        }
      }
    }
  }

 private:
  void list_unseen(const Meta& meta) {
    std::ranges::sort(span_of(seen_));
    unseen_.clear();
    for (const PageRef root : meta.roots) {
      for_each_region(index_, root, [&](const Entry& entry) {
        if (std::ranges::binary_search(span_of(seen_), entry.child)) return;
        unseen_.push_back({entry.child, entry.model});
      });
    }
    std::ranges::sort(span_of(unseen_), {}, &RegionRef::head);
  }

  SlotSet find_dead(const Meta& meta, RegionRef ref) {
    index_.host.check_cancel();
    const RegionLayout layout(index_.sketch(meta, ref.model), index_.filter_columns);
    const RegionInfo region = read_region_info(index_.store, layout, ref.head);
    for (size_t at = 0; at < region.row_pages; ++at)
      index_.store.announce(region.row_page(at).block);
    rows_.clear();
    for_each_record(index_.store, layout, region, region.live,
                    [&](size_t slot, const Row& row) { rows_.emplace_back(slot, row.id); });
    SlotSet dead;
    for (const auto& [slot, id] : rows_) {
      if (hooks_.is_dead(id)) dead.add(slot);
    }
    return dead;
  }

  void remove(Writer& writer, PageRef ref, const SlotSet& dead) {
    if (!dead.any_in_groups(0, kMaxGroups)) return;
    auto head = read_page<RegionHead>(index_.store, ref);
    for (size_t group = 0; group < kMaxGroups; ++group)
      head.live.groups[group] &= ~dead.groups[group];
    writer.update(ref.block, head,
                  std::clamp<size_t>(head.header.used, sizeof(RegionInfo), kPageBytes));
    removed_ += dead.size();
  }

  const Index& index_;
  VacuumHooks& hooks_;
  Vector<PageRef> seen_;
  Vector<RegionRef> unseen_;
  Vector<std::pair<size_t, RowId>> rows_;
  uint64_t removed_ = 0;
};

struct Occupancy {
  double dead_share;
  double fill;
};

Occupancy occupancy(const Index& index, const Meta& meta, const Entry& entry) {
  const RegionLayout layout(index.sketch(meta, entry.model), index.filter_columns);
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
    partner = nearest_sibling(index, path);
    if (partner &&
        own.fill + occupancy(index, writer.meta(), path.last().node.entries[*partner]).fill >
            kMostMergedFill) {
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
    writer.finish();
  }
}

// Writers wait while this reads every head. So a large index does it only for a gain that a count
// without the lock has shown to be worth it, which also brings the heads into memory.
void free_lost_pages(const Index& index) {
  const Meta before = index.meta();
  if (before.leaked == 0 && before.changing == 0) return;
  if (before.page_count > kFewPages &&
      take_census(index, before, false).pages() >
          before.page_count - before.page_count / kPagesPerLostPage) {
    return;
  }
  Writer writer(index.store, index.host);
  Meta& meta = writer.meta();
  if (meta.leaked == 0) return;
  const Census census = take_census(index, meta, true);
  for (const BlockId block : census.lost) writer.retire(block);
  writer.finish();
  meta.leaked = 0;
  writer.save_meta();
}

}  // namespace

uint64_t remove_dead_rows(const Index& index, VacuumHooks& hooks) {
  return Removal(index, hooks).run();
}

void compact(const Index& index, VacuumHooks& hooks) {
  for (const Tree tree : kTrees) {
    for (int pass = 0; pass < kMostCompactionPasses && compact_tree(index, tree, hooks); ++pass) {
    }
  }
  for (const Tree tree : kTrees) lower_root(index, tree);
  free_lost_pages(index);
}

}  // namespace metricdb
