// The page store over shared buffers and WAL.
#pragma once

#include <boost/container/static_vector.hpp>
#include <span>

#include "storage/page_store.h"

// The core's headers come first.
#include "pg/bridge/errors.h"

extern "C" {
#include <storage/buf.h>
#include <utils/rel.h>
#include <utils/resowner.h>
#include <utils/snapshot.h>
}

namespace metricdb::pg {

class BufferStore final : public PageStore {
 public:
  explicit BufferStore(Relation index);

  const PageHeader* pin(BlockId block) override;
  void unpin() noexcept override;
  void announce(BlockId block) override;
  const uint8_t* guess_address(BlockId block) override;
  void prefetch_address(BlockId block) override { __builtin_prefetch(&hint_for(block)); }
  void write(BlockId block, const PageHeader& page, bool fresh) override;
  void lock(Lock lock) override;
  bool try_lock(Lock lock) override;
  void unlock(Lock lock) noexcept override;

  // For whoever catches a ServerError. If the file could not grow, as on a full disk, this clears
  // the error and returns its message. Otherwise it returns null, and the error must go on.
  const char* dismiss_failure_to_grow();

  BufferAccessStrategy strategy = nullptr;  // set by VACUUM, to read through its ring of buffers
  Snapshot snapshot = nullptr;              // set by a scan, to enforce old_snapshot_threshold
  uint64_t pages_read = 0;

 private:
  // Enough for all pages of a region. Further ones are not read ahead.
  static constexpr size_t kMaxAnnounced = 64;

  // Where the block was last seen in shared buffers. A hint may be wrong.
  Buffer& hint_for(BlockId block);
  bool has_block(BlockId block);
  Buffer read(BlockId block);
  void grow_to_hold(BlockId block);
  bool acquire(Lock lock, bool wait);

  Relation index_;
  std::span<Buffer> hints_;
  BlockNumber known_blocks_ = 1;  // the file has at least these, since it never shrinks
  boost::container::static_vector<BlockNumber, kMaxAnnounced> announced_;
  bool is_growing_ = false;
  Buffer pinned_ = InvalidBuffer;
  ResourceOwner lock_owner_ = nullptr;
};

// Writes the first page of an empty fork.
void write_first_page(Relation index, ForkNumber fork, const PageHeader& page);

}  // namespace metricdb::pg
