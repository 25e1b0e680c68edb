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

// A scan that meets a reused page has to walk the tree again. The queue keeps its newest blocks
// back, so that this happens only to scans that are much slower than the writers.
size_t blocks_kept_back(const Meta& meta) { return std::min<size_t>(meta.page_count / 32, 8192); }

void check_positions(const FreeQueue& queue) {
  expect(queue.taken <= FreeListPage::kCapacity && queue.added <= FreeListPage::kCapacity,
         "The free queue's position is out of range.");
}

PageStore& locked(PageStore& store) {
  store.lock(Lock::kWriter);
  return store;
}

}  // namespace

Writer::Writer(PageStore& store, Host& host, BlockSource* source)
    : Writer(locked(store), host, std::adopt_lock) {
  source_ = source;
}

Writer::Writer(PageStore& store, Host& host, std::adopt_lock_t /*unused*/)
    : store_(store), lock_(store, Lock::kWriter), meta_(read_meta(store)), retired_(host) {
  check_positions(meta_.free);
  meta_.leaked |= meta_.changing;
}

void Writer::save_meta() { update(kMetaRef.block, meta_); }

uint32_t Writer::allocate(std::span<BlockId> blocks) {
  if (source_ != nullptr) {
    std::iota(blocks.begin(), blocks.end(), source_->take_blocks(blocks.size()));
    return blocks[0];
  }
  for (BlockId& block : blocks.subspan(take_free(blocks))) {
    if (meta_.page_count == UINT32_MAX) {
      throw Error(ErrorKind::kLimitExceeded, "metric index cannot grow beyond 32 TB");
    }
    block = meta_.page_count++;
  }
  if (++meta_.last_stamp == 0) meta_.last_stamp = kMetaRef.stamp + 1;
  meta_.changing = 1;
  save_meta();
  return meta_.last_stamp;
}

PageRef Writer::allocate() {
  PageRef ref;
  ref.stamp = allocate({&ref.block, 1});
  return ref;
}

size_t Writer::take_free(std::span<BlockId> blocks) {
  FreeQueue& queue = meta_.free;
  const size_t kept = blocks_kept_back(meta_);
  size_t done = 0;
  while (done < blocks.size() && queue.count > kept) {
    const Pinned<FreeListPage> list(store_, queue.first);
    if (queue.taken == FreeListPage::kCapacity) {
      blocks[done++] = queue.first.block;
      queue.first = list->next;
      queue.taken = 0;
    } else {
      for (; done < blocks.size() && queue.count > kept && queue.taken < FreeListPage::kCapacity;
           --queue.count) {
        const BlockId block = list->blocks[queue.taken++];
        expect(block != kMetaRef.block && block < meta_.page_count,
               "The free queue names a block that does not exist.");
        blocks[done++] = block;
      }
    }
  }
  return done;
}

void Writer::retire(BlockId block) {
  if (meta_.changing == 0) {
    meta_.changing = 1;
    save_meta();
  }
  retired_.push_back(block);
}

void Writer::finish() {
  if (meta_.changing == 0) return;
  enqueue(span_of(retired_));
  retired_.clear();
  meta_.changing = 0;
  save_meta();
}

// The metapage says how much of the last list counts, so a list may be written ahead of it.
void Writer::enqueue(std::span<const BlockId> blocks) {
  FreeQueue& queue = meta_.free;
  while (!blocks.empty()) {
    if (!queue.last || queue.added == FreeListPage::kCapacity) {
      const PageRef fresh = allocate();
      FreeListPage list;
      create(fresh, list, FreeListPage::bytes_for(0));
      if (queue.last) {
        list = read_page<FreeListPage>(store_, queue.last);
        list.next = fresh;
        update(queue.last.block, list);
      } else {
        queue.first = fresh;
      }
      queue.last = fresh;
      queue.added = 0;
    }
    auto list = read_page<FreeListPage>(store_, queue.last);
    const size_t count = std::min(blocks.size(), FreeListPage::kCapacity - queue.added);
    std::copy_n(blocks.begin(), count, &list.blocks[queue.added]);
    queue.added += count;
    queue.count += count;
    update(queue.last.block, list, FreeListPage::bytes_for(queue.added));
    blocks = blocks.subspan(count);
  }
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
