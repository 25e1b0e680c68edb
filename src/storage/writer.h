// The right to change an index, with the allocation and reuse of its pages.
#pragma once

#include <mutex>
#include <span>

#include "base/host.h"
#include "storage/meta.h"

namespace metricdb {

// Hands out the blocks of an index that is being built, perhaps by several processes.
class BlockSource {
 public:
  // Returns the first of `count` consecutive blocks. They start at 1.
  virtual BlockId take_blocks(size_t count) = 0;

 protected:
  ~BlockSource() = default;
};

// Holds the writer lock. Every page write is atomic and they are durable in order, so a change
// writes new pages first, then the one page that links them, and then retires what it replaced.
// If it stops part way, the only harm is pages that nothing owns, which VACUUM collects.
class Writer {
 public:
  // In a build, allocation leaves the metapage alone, and takes blocks from `source`.
  Writer(PageStore& store, Host& host, BlockSource* source = nullptr);
  // For a caller who has just taken the lock.
  Writer(PageStore& store, Host& host, std::adopt_lock_t /*unused*/);

  // Changes take effect with save_meta().
  Meta& meta() { return meta_; }
  void save_meta();

  // Fills `blocks`, and returns a stamp that was never used.
  uint32_t allocate(std::span<BlockId> blocks);
  PageRef allocate();

  // The first write of a page that allocate() gave.
  template <class Page>
  void create(PageRef ref, Page& page, size_t used = sizeof(Page)) {
    page.header.stamp = ref.stamp;
    page.header.kind = Page::kKind;
    page.header.used = used;
    store_.write(ref.block, page.header, true);
  }

  template <class Page>
  void update(BlockId block, Page& page, size_t used = sizeof(Page)) {
    page.header.used = used;
    store_.write(block, page.header, false);
  }

  // Call before unlinking a page. It becomes free at finish().
  void retire(BlockId block);

  // Ends a change that has succeeded. Another may follow.
  void finish();

 private:
  size_t take_free(std::span<BlockId> blocks);
  void enqueue(std::span<const BlockId> blocks);

  PageStore& store_;
  BlockSource* source_ = nullptr;
  HeldLock lock_;
  Meta meta_;
  Vector<BlockId> retired_;
};

// Adds the free queue's list pages and the blocks in them. No writer may be active but the caller.
void list_free_blocks(PageStore& store, const Meta& meta, Vector<BlockId>& blocks);

}  // namespace metricdb
