#include "storage/writer.h"

#include <algorithm>
#include <numeric>

namespace metricdb {
namespace {

struct FreeListPage {
  static constexpr PageKind kKind = PageKind::kFreeList;
  static constexpr size_t kCapacity = 2038;

  PageHeader header;
  PageRef next;
  std::array<BlockId, kCapacity> blocks{};

  static size_t bytes_for(size_t count) {
    return offsetof(FreeListPage, blocks) + count * sizeof(BlockId);
  }
};
static_assert(sizeof(FreeListPage) == kPageBytes);

// A scan that meets a reused page has to walk the tree again. So the most recently freed blocks are
// not reused yet, and it happens only to scans that are much slower than the writers.
constexpr size_t kPagesPerReservedBlock = 32;
constexpr size_t kMaxReservedBlocks = 8192;

void check_positions(const FreeQueue& queue) {
  expect(queue.taken <= FreeListPage::kCapacity && queue.added <= FreeListPage::kCapacity,
         "The free queue's position is out of range.");
}

PageStore& locked(PageStore& store) {
  store.lock(Lock::kWriter);
  return store;
}

const uint8_t* bytes_of_page(const PageHeader& page) {
  return reinterpret_cast<const uint8_t*>(&page);
}

// Returns inspect(bytes) for a page of any kind.
template <class Inspect>
size_t with_bytes(PageStore& store, BlockId block, Inspect inspect) {
  const PageHeader* page = store.pin(block);
  expect(page != nullptr, "A change names a block that does not exist.");
  const size_t result = inspect(bytes_of_page(*page));
  store.unpin();
  return result;
}

}  // namespace

Writer::Writer(PageStore& store, Host& host, BlockSource* source)
    : Writer(locked(store), host, std::adopt_lock) {
  source_ = source;
}

Writer::Writer(PageStore& store, Host& host, std::adopt_lock_t /*unused*/)
    : store_(store), lock_(store, Lock::kWriter), meta_(read_meta(store)), retired_(host) {
  if (meta_.pending.offset != 0) {
    resolve_pending_change(store, meta_);
    save_meta();  // before anything else changes the page that gave the answer
  }
  check_positions(meta_.free);
  page_count_ = meta_.page_count;
  free_ = meta_.free;
}

void Writer::save_meta() { update(kMetaRef.block, meta_); }

uint32_t Writer::allocate(std::span<BlockId> blocks) {
  if (source_ != nullptr) {
    std::iota(blocks.begin(), blocks.end(), source_->take_blocks(blocks.size()));
    return blocks[0];
  }
  for (BlockId& block : blocks.subspan(take_free(blocks))) {
    if (page_count_ == UINT32_MAX) {
      throw Error(ErrorKind::kLimitExceeded, "metric index cannot grow beyond 32 TB");
    }
    block = page_count_++;
  }
  if (++meta_.last_stamp == 0) meta_.last_stamp = kMetaRef.stamp + 1;
  has_allocated_ = true;
  return meta_.last_stamp;
}

PageRef Writer::allocate() {
  PageRef ref;
  ref.stamp = allocate({&ref.block, 1});
  return ref;
}

size_t Writer::take_free(std::span<BlockId> blocks) {
  const size_t reserved = std::min(page_count_ / kPagesPerReservedBlock, kMaxReservedBlocks);
  size_t done = 0;
  const auto takes_more = [&] { return done < blocks.size() && free_.count > reserved; };
  while (takes_more()) {
    const Pinned<FreeListPage> list(store_, free_.first);
    if (free_.taken == FreeListPage::kCapacity) {
      // The committed queue still starts on this page, so it cannot be overwritten yet.
      retire(free_.first.block);
      expect(retired_.size() <= page_count_, "The free queue has a cycle.");
      free_.first = list->next;
      free_.taken = 0;
      continue;
    }
    for (; takes_more() && free_.taken < FreeListPage::kCapacity; --free_.count) {
      const BlockId block = list->blocks[free_.taken++];
      expect(block != kMetaRef.block && block < page_count_,
             "The free queue names a block that does not exist.");
      blocks[done++] = block;
    }
  }
  return done;
}

// The metapage says which list page is the last, and how much of it counts. What is written beyond
// that has no effect before the commit.
void Writer::enqueue_retired() {
  constexpr size_t kCapacity = FreeListPage::kCapacity;
  // New list pages are allocated first, since the retired blocks are still in use.
  Vector<PageRef> new_lists(retired_.get_stored_allocator().host());
  size_t room = free_.last ? kCapacity - free_.added : 0;
  for (; room < retired_.size(); room += kCapacity) new_lists.push_back(allocate());

  std::span<const BlockId> blocks = span_of(retired_);
  const auto append = [&](FreeListPage& list, PageRef next) {
    const size_t count = std::min(blocks.size(), kCapacity - free_.added);
    std::copy_n(blocks.begin(), count, list.blocks.begin() + free_.added);
    blocks = blocks.subspan(count);
    free_.added += count;
    free_.count += count;
    list.next = next;
    return FreeListPage::bytes_for(free_.added);
  };
  const auto new_list = [&](size_t at) {
    return at < new_lists.size() ? new_lists[at] : PageRef{};
  };
  if (!free_.last) {
    free_.first = new_list(0);
  } else if (!blocks.empty()) {
    auto list = read_page<FreeListPage>(store_, free_.last);
    update(free_.last.block, list, append(list, new_list(0)));
  }
  for (size_t at = 0; at < new_lists.size(); ++at) {
    FreeListPage list;
    free_.last = new_lists[at];
    free_.added = 0;
    create(free_.last, list, append(list, new_list(at + 1)));
  }
  retired_.clear();
}

void Writer::commit() {
  enqueue_retired();
  meta_.page_count = page_count_;
  meta_.free = free_;
  meta_.pending = {};
  has_allocated_ = false;
  save_meta();
}

// The page and the metapage cannot be written at once. So the metapage first records what the
// change does to the free space, and how the next writer can tell whether the page was written.
void Writer::commit_page(BlockId block, const PageHeader& page) {
  if (!has_allocated_ && retired_.empty()) {
    store_.write(block, page, false);
    return;
  }
  enqueue_retired();
  const uint8_t* after = bytes_of_page(page);
  const size_t offset = with_bytes(store_, block, [&](const uint8_t* before) {
    constexpr size_t kStart = sizeof(PageHeader::server);
    return std::mismatch(after + kStart, after + page.used - 1, before + kStart).first - after;
  });
  meta_.pending = {block, static_cast<uint16_t>(offset), after[offset], page_count_, free_};
  save_meta();
  store_.write(block, page, false);
  commit();
}

void resolve_pending_change(PageStore& store, Meta& meta) {
  const PendingChange change = std::exchange(meta.pending, {});
  if (change.offset == 0) return;
  expect(change.offset < kPageBytes && change.page_count >= meta.page_count,
         "The metapage's pending change is out of range.");
  const auto byte = [&](const uint8_t* page) { return page[change.offset]; };
  if (with_bytes(store, change.block, byte) != change.value) return;
  meta.page_count = change.page_count;
  meta.free = change.free;
}

void list_free_blocks(PageStore& store, const Meta& meta, Vector<BlockId>& blocks) {
  const FreeQueue& queue = meta.free;
  check_positions(queue);
  size_t left = queue.count;
  size_t from = queue.taken;
  for (PageRef ref = queue.first; ref; from = 0) {
    const Pinned<FreeListPage> list(store, ref);
    const size_t to = ref == queue.last ? queue.added : FreeListPage::kCapacity;
    expect(from <= to && to - from <= left, "The free queue is longer than its count.");
    left -= to - from;
    blocks.push_back(ref.block);
    blocks.insert(blocks.end(), list->blocks.begin() + from, list->blocks.begin() + to);
    ref = ref == queue.last ? PageRef{} : list->next;
  }
  expect(left == 0, "The free queue is shorter than its count.");
}

}  // namespace metricdb
