// The file of pages beneath an index: shared buffers in the server, memory in tests.
#pragma once

#include "storage/page.h"

namespace metricdb {

enum class Lock {
  kWriter,   // held for every change to the index
  kTrainer,  // held by whoever is making a new model
};

class PageStore {
 public:
  // Returns the page, which cannot change until unpin(), or null if the file is shorter. At most
  // one page is pinned at a time, and nothing that may wait or run users' code happens meanwhile.
  virtual const PageHeader* pin(BlockId block) = 0;
  virtual void unpin() noexcept = 0;

  // A hint that the block will be pinned soon. No page may be pinned now.
  virtual void announce(BlockId /*block*/) {}
  // Where the block probably is in memory, or null. It may be asked at any time, and is good only
  // for prefetching.
  virtual const uint8_t* guess_address(BlockId /*block*/) { return nullptr; }
  // A hint that its address may soon be asked for.
  virtual void prefetch_address(BlockId /*block*/) {}

  // Atomically replaces a page with the `used` bytes at `page`. Writes become durable, and reach a
  // standby, in order. `fresh` says that the old contents are unrelated; the file grows as needed.
  virtual void write(BlockId block, const PageHeader& page, bool fresh) = 0;

  virtual void lock(Lock lock) = 0;
  virtual bool try_lock(Lock lock) = 0;
  virtual void unlock(Lock lock) noexcept = 0;

 protected:
  ~PageStore() = default;
};

// A page that is pinned for a scope.
template <class Page>
class Pinned {
 public:
  Pinned(PageStore& store, PageRef ref) : store_(store), header_(store.pin(ref.block)) {
    if (header_ == nullptr) throw StalePage(ref);
    if (header_->stamp != ref.stamp || header_->kind != Page::kKind) {
      store.unpin();
      throw StalePage(ref);
    }
  }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { store_.unpin(); }

  const Page& operator*() const { return *reinterpret_cast<const Page*>(header_); }
  const Page* operator->() const { return &**this; }

 private:
  PageStore& store_;
  const PageHeader* header_;
};

template <class Page>
Page read_page(PageStore& store, PageRef ref) {
  return *Pinned<Page>(store, ref);
}

// Releases a lock that is already held, at the end of a scope.
class HeldLock {
 public:
  HeldLock(PageStore& store, Lock lock) : store_(store), lock_(lock) {}
  HeldLock(const HeldLock&) = delete;
  HeldLock& operator=(const HeldLock&) = delete;
  ~HeldLock() { store_.unlock(lock_); }

 private:
  PageStore& store_;
  Lock lock_;
};

// Reports the index as damaged unless a condition on what was read from it holds.
inline void expect(bool holds, const char* otherwise) {
  if (!holds) [[unlikely]] {
    throw_corrupt(otherwise);
  }
}

}  // namespace metricdb
