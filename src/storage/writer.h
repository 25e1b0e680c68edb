// Changes to an index: the writer lock, allocating and freeing pages, and committing.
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

// Holds the writer lock, and makes changes of many pages atomic.
//
// A change writes new pages, retires those that they replace, and commits by writing the one page
// that links them. Its allocations and retirements count only if that write happens. So a change
// that a crash, a full disk or a cancellation stops uses up no page, and needs no cleaning up.
class Writer {
 public:
  // In a build, allocation leaves the metapage alone, and takes blocks from `source`.
  Writer(PageStore& store, Host& host, BlockSource* source = nullptr);
  // For a caller who has just taken the lock.
  Writer(PageStore& store, Host& host, std::adopt_lock_t /*unused*/);

  // Changes to it take effect with save_meta() or commit().
  Meta& meta() { return meta_; }
  void save_meta();

  // Fills `blocks`, and returns a stamp that no reference has ever had.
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

  // Overwrites a page without linking or unlinking any.
  template <class Page>
  void update(BlockId block, Page& page, size_t used = sizeof(Page)) {
    page.header.used = used;
    store_.write(block, page.header, false);
  }

  // The page becomes free with the next commit, which must unlink it.
  void retire(BlockId block) { retired_.push_back(block); }

  // Commits a change by overwriting a page. Another change may follow.
  template <class Page>
  void commit(BlockId block, Page& page, size_t used = sizeof(Page)) {
    page.header.used = used;
    commit_page(block, page.header);
  }
  // Commits a change whose links are in the metapage.
  void commit();

 private:
  void commit_page(BlockId block, const PageHeader& page);
  size_t take_free(std::span<BlockId> blocks);
  void enqueue_retired();

  PageStore& store_;
  BlockSource* source_ = nullptr;
  HeldLock lock_;
  Meta meta_;
  // As they will be if the current change commits.
  uint32_t page_count_;
  FreeQueue free_;
  Vector<BlockId> retired_;
  bool has_allocated_ = false;
};

// Finds out whether an interrupted change committed, and brings the page count and the free queue
// of `meta` up to date. No writer may be active but the caller.
void resolve_pending_change(PageStore& store, Meta& meta);

// Adds the free queue's list pages and the blocks in them. No writer may be active but the caller.
void list_free_blocks(PageStore& store, const Meta& meta, Vector<BlockId>& blocks);

}  // namespace metricdb
