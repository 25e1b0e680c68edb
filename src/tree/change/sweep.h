// Visits every row of an index while inserts go on, as VACUUM has to.
//
// An insert may move a row from a region that has not been visited into a new one. New regions have
// new stamps, so passes are repeated over the regions not yet seen. The last pass holds the writer
// lock.
#pragma once

#include "tree/change/vacuum.h"
#include "tree/page/region.h"

namespace metricdb {

// Inserts wait during the last pass, so it should have no more regions than this.
inline constexpr size_t kMaxLockedRegions = 8;
// After this many, the next pass is the last however long it is: inserts are outrunning the sweep.
inline constexpr size_t kMaxUnlockedPasses = 16;

// Calls visit(head, region, layout, writer) so that each row that was in the index at the start is
// in a visited region. `writer` is null while the lock is not held, and the region may then be
// replaced at any time.
template <class Visit>
void sweep_regions(const Index& index, VacuumHooks& hooks, Visit&& visit) {
  struct Unseen {
    PageRef head;
    PageRef model;
  };
  Vector<PageRef> seen(index.host);
  Vector<Unseen> unseen(index.host);
  Meta meta;
  const auto list_unseen = [&] {
    std::ranges::sort(span_of(seen));
    unseen.clear();
    for (const PageRef root : meta.roots) {
      for_each_region(index, root, [&](const Entry& entry) {
        if (!std::ranges::binary_search(span_of(seen), entry.child))
          unseen.push_back({entry.child, entry.model});
      });
    }
    std::ranges::sort(span_of(unseen), {}, &Unseen::head);
  };
  const auto open = [&](Unseen region, Writer* writer) {
    index.host.check_cancel();
    const RegionLayout layout(index.sketch(meta, region.model), index.tag_columns);
    const RegionInfo info = read_region_info(index.store, layout, region.head);
    for (size_t at = 0; at < info.row_pages; ++at) index.store.announce(info.row_page(at).block);
    visit(region.head, info, layout, writer);
  };

  for (size_t pass = 0;; ++pass) {
    {
      Writer writer(index.store, index.host);
      meta = writer.meta();
      list_unseen();
      if (unseen.size() <= kMaxLockedRegions || pass == kMaxUnlockedPasses) {
        for (const Unseen region : unseen) open(region, &writer);
        return;
      }
    }
    for (const Unseen region : unseen) {
      hooks.pause();
      try {
        open(region, nullptr);
        seen.push_back(region.head);
      } catch (const StalePage&) {
        // The region has been replaced. If it is damaged instead, the last pass reports that.
      }
    }
  }
}

}  // namespace metricdb
