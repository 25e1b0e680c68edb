// All of a search's prefetching. Nothing here changes a result.
//
// A search mostly waits for memory, so each stage says here what the next will read. Small reads
// are prefetched at once. Codes are queued, and a sieve that can do so issues them a few at a time
// as it computes; PrefetchQueue says why.
#pragma once

#include "base/prefetch_queue.h"
#include "tree/page/region.h"

namespace metricdb {

class Prefetcher {
 public:
  // Names everything that has been queued up to some moment.
  using Ticket = uint64_t;

  explicit Prefetcher(PageStore& store) : store_(store) {}

  // What the search will read, in the order that it gets there.
  void node(PageRef node);
  // Several regions ahead: has the store start reading the head if it is not in memory.
  void distant_head(PageRef head);
  Ticket head(PageRef head, size_t bytes);
  // Where a region's other pages are, so that the next two need not wait to find out.
  void page_addresses(const RegionInfo& region) {
    store_.prefetch_address(region.pages[0]);
    store_.prefetch_address(region.pages[region.page_count() - 1]);
  }
  void tags(PageRef tag_page);
  // Bit i of `groups` stands for the run's ith group.
  Ticket codes(const RegionInfo& region, const CodeRun& run, uint64_t groups, size_t group_bytes);
  void records(const RegionInfo& region, const SlotSet& slots, bool has_deep_levels);
  void long_key(BlobPlace place);

  // Offers the queue to a sieve, and returns whether it will issue the prefetches.
  bool share_with(Sieve& sieve) { return sieve.interleave_prefetches(queue_); }
  // Call before sifting the codes of `ticket`. It issues what is still queued of those, and of
  // later ones too unless the sieve will.
  void catch_up(Ticket ticket, bool sieve_prefetches) {
    queue_.issue_until(sieve_prefetches ? ticket : queue_.end());
  }

 private:
  // The page's header, and these bytes of it.
  void fetch_now(BlockId block, size_t offset, size_t bytes);

  PageStore& store_;
  PrefetchQueue queue_;
};

}  // namespace metricdb
