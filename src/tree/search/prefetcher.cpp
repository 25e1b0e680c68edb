#include "tree/search/prefetcher.h"

namespace metricdb {

void Prefetcher::fetch_now(BlockId block, size_t offset, size_t bytes) {
  const uint8_t* page = store_.guess_address(block);
  if (page == nullptr) return;
  __builtin_prefetch(page);
  for (size_t at = offset; at < offset + bytes; at += kCacheLineBytes)
    __builtin_prefetch(page + at);
}

void Prefetcher::node(PageRef node) { fetch_now(node.block, 0, kPageBytes); }

void Prefetcher::distant_head(PageRef head) {
  store_.announce(head.block);
  // A page spans two pages of virtual memory. Touching both starts their slow address translations.
  fetch_now(head.block, kPageBytes / 2, 1);
}

Prefetcher::Ticket Prefetcher::head(PageRef head, size_t bytes) {
  if (const uint8_t* page = store_.guess_address(head.block))
    queue_.add(page, std::min(kPageBytes, bytes));
  return queue_.end();
}

// The first directories and slices. Which others will be needed only the page says.
void Prefetcher::tags(PageRef tag_page) {
  constexpr size_t kBytes = 1024;
  fetch_now(tag_page.block, 0, kBytes);
}

Prefetcher::Ticket Prefetcher::codes(const RegionInfo& region, const CodeRun& run, uint64_t groups,
                                     size_t group_bytes) {
  if (const uint8_t* page = store_.guess_address(region.pages[run.page])) {
    __builtin_prefetch(page);
    const uint8_t* codes = page + offsetof(CodePage, codes) + run.offset;
    for (; groups != 0; groups &= groups - 1)
      queue_.add(codes + std::countr_zero(groups) * group_bytes, group_bytes);
  }
  return queue_.end();
}

// With deep levels, few rows get as far as their records, except those of the tail, whose codes are
// there.
void Prefetcher::records(const RegionInfo& region, const SlotSet& slots, bool has_deep_levels) {
  for (size_t at = 0; at < region.row_pages; ++at) {
    const size_t first = region.first_slots[at];
    const size_t end = region.end_slot(at);
    size_t slot = slots.next(has_deep_levels ? std::max(first, region.column_slots()) : first, end);
    if (slot >= end) continue;
    const uint8_t* page = store_.guess_address(region.row_page(at).block);
    if (page == nullptr) continue;
    const uint8_t* records = page + offsetof(RowPage, data);
    __builtin_prefetch(page);
    __builtin_prefetch(records + RowPage::mark_offset(slot - first));
    // Only the page says where a record lies, but a tail's records are of nearly equal size.
    for (; has_deep_levels && slot < end; slot = slots.next(slot + 1, end)) {
      const size_t guess = (slot - first) * region.last_record_bytes;
      if (guess < RowPage::kCapacity) queue_.add(records + guess, PrefetchQueue::kChunkBytes);
    }
  }
}

void Prefetcher::long_key(BlobPlace place) {
  const size_t start = std::min(offsetof(BlobDataPage, data) + place.offset, kPageBytes);
  fetch_now(place.block, start, std::min<size_t>(place.bytes, kPageBytes - start));
}

}  // namespace metricdb
