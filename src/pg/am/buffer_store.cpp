#include "pg/am/buffer_store.h"

#include <bit>

#include "pg/bridge/versions.h"

extern "C" {
#include <access/generic_xlog.h>
#include <access/xloginsert.h>
#include <executor/instrument.h>
#include <pgstat.h>
#include <storage/lmgr.h>
}

namespace metricdb::pg {
namespace {

static_assert(std::endian::native == std::endian::little, "metricdb needs a little-endian machine");
static_assert(BLCKSZ == kPageBytes, "metricdb needs PostgreSQL's default block size");
static_assert(SizeOfPageHeaderData == sizeof(PageHeader::server));

// The file grows by this fraction of its size, so that it is seldom extended and little is unused.
constexpr BlockNumber kGrowthDivisor = 64;
constexpr BlockNumber kMaxBlocksAtOnce = 128;
// How far past the end of the file a write may lie. The blocks between are allocated but not yet
// written: a few blobs, of interrupted changes or of a build's other workers.
constexpr BlockNumber kMaxUnwrittenBlocks = 1 << 15;

// Hints outnumber buffers, so that few cached blocks share one.
constexpr size_t kHintsPerBuffer = 16;
constexpr size_t kMaxHints = size_t{1} << 22;

// A hash table, without keys, of the buffer in which this connection last found each block. Only
// the parts of it that are touched take memory.
std::span<Buffer> connection_hints() {
  static const std::span<Buffer> hints = [] {
    const size_t count = std::min(std::bit_ceil(kHintsPerBuffer * NBuffers), kMaxHints);
    auto* table = static_cast<Buffer*>(calloc(count, sizeof(Buffer)));
    if (table == nullptr) throw std::bad_alloc();
    return std::span(table, count);
  }();
  return hints;
}

// Indexes count as cached once a connection has found this many pages in a row in shared buffers.
// Then it pins by hints and does not read ahead. Pinning by a hint does not raise the buffer's
// usage count, so a hot page may be evicted, but that costs at most one read in this many pins.
constexpr int kHitsToCountAsCached = 256;
int hits_until_cached = 0;

bool is_cached() { return hits_until_cached == 0; }

// Runs `read`, and notes whether it found its pages in shared buffers.
template <class Read>
void watching_for_misses(Read read) {
  const int64 reads_before = pgBufferUsage.shared_blks_read;
  read();
  hits_until_cached = pgBufferUsage.shared_blks_read > reads_before
                          ? kHitsToCountAsCached
                          : std::max(hits_until_cached - 1, 0);
}

// Generic WAL and full-page images leave out what lies above pd_lower, and replay it as zeros.
void fill(::Page to, const PageHeader& page) {
  constexpr size_t kStart = SizeOfPageHeaderData;
  memcpy(to + kStart, reinterpret_cast<const char*>(&page) + kStart, page.used - kStart);
  auto* header = reinterpret_cast<::PageHeader>(to);
  header->pd_lower = page.used;
  header->pd_upper = header->pd_special = BLCKSZ;
}

// Overwrites the page in a locked buffer, and releases the buffer.
void replace_page(Buffer buffer, const PageHeader& page, bool needs_wal) {
  START_CRIT_SECTION();
  PageInit(BufferGetPage(buffer), BLCKSZ, 0);
  fill(BufferGetPage(buffer), page);
  MarkBufferDirty(buffer);
  if (needs_wal) log_newpage_buffer(buffer, true);
  END_CRIT_SECTION();
  UnlockReleaseBuffer(buffer);
}

// Each Lock is a tuple lock on the index. The server forbids taking other locks while a page lock
// is held, and a user's distance function may take some.
LOCKTAG tag_of(Relation index, Lock lock) {
  LOCKTAG tag;
  const LockRelId id = index->rd_lockInfo.lockRelId;
  SET_LOCKTAG_TUPLE(tag, id.dbId, id.relId, 0, static_cast<int>(lock) + 1);
  return tag;
}

}  // namespace

BufferStore::BufferStore(Relation index) : index_(index), hints_(connection_hints()) {}

Buffer& BufferStore::hint_for(BlockId block) {
  return hints_[(block + RelationGetRelid(index_) * 0x9e3779b1U) & (hints_.size() - 1)];
}

bool BufferStore::has_block(BlockId block) {
  if (block >= known_blocks_) known_blocks_ = RelationGetNumberOfBlocks(index_);
  return block < known_blocks_;
}

// The lock is needed because a build's workers write at the same time.
void BufferStore::grow_to_hold(BlockId block) {
  LockRelationForExtension(index_, ExclusiveLock);
  while (!has_block(block)) {
    CHECK_FOR_INTERRUPTS();
    const BlockNumber count =
        std::clamp<BlockNumber>(known_blocks_ / kGrowthDivisor, 1, kMaxBlocksAtOnce);
    is_growing_ = true;
    extend_relation(index_, known_blocks_, static_cast<int>(count));
    is_growing_ = false;
    known_blocks_ += count;
  }
  UnlockRelationForExtension(index_, ExclusiveLock);
}

// The file grows without buffers, so the failure has left nothing held but the lock.
const char* BufferStore::dismiss_failure_to_grow() {
  if (!std::exchange(is_growing_, false)) return nullptr;
  return call_server([&] {
    const char* message = CopyErrorData()->message;
    FlushErrorState();
    UnlockRelationForExtension(index_, ExclusiveLock);
    return message;
  });
}

// A hint spares looking the block up in the server's hash table of buffers. Without that, cached
// searches of words and of images took 15% and 18% more CPU time (medians of interleaved runs).
Buffer BufferStore::read(BlockId block) {
  Buffer& hint = hint_for(block);
  if (is_cached() && hint > 0 && strategy == nullptr && pin_if_it_holds(hint, index_, block)) {
    pgstat_count_buffer_read(index_);
    pgstat_count_buffer_hit(index_);
    return hint;
  }
  if (!has_block(block)) return InvalidBuffer;
  if (announced_.size() > 1) {
    watching_for_misses([&] {
      read_blocks(index_, strategy, {announced_.data(), announced_.size()});
    });
  }
  announced_.clear();
  watching_for_misses(
      [&] { hint = ReadBufferExtended(index_, MAIN_FORKNUM, block, RBM_NORMAL, strategy); });
  return hint;
}

const PageHeader* BufferStore::pin(BlockId block) {
  return call_server([&]() -> const PageHeader* {
    pinned_ = read(block);
    if (pinned_ == InvalidBuffer) return nullptr;
    LockBuffer(pinned_, BUFFER_LOCK_SHARE);
    ++pages_read;
    check_snapshot_age(snapshot, index_, BufferGetPage(pinned_));
    return reinterpret_cast<const PageHeader*>(BufferGetPage(pinned_));
  });
}

void BufferStore::unpin() noexcept { UnlockReleaseBuffer(pinned_); }

// The blocks are read together at the next pin.
void BufferStore::announce(BlockId block) {
  if (!is_cached() && block < known_blocks_ && announced_.size() < announced_.capacity()) {
    announced_.push_back(block);
  }
}

const uint8_t* BufferStore::guess_address(BlockId block) {
  const Buffer buffer = hint_for(block);
  if (buffer <= 0) return nullptr;
  return reinterpret_cast<const uint8_t*>(BufferGetPage(buffer));
}

void BufferStore::write(BlockId block, const PageHeader& page, bool fresh) {
  if (block >= known_blocks_ && !call_server([&] { return has_block(block); })) {
    expect(block - known_blocks_ < kMaxUnwrittenBlocks,
           "The metapage counts pages that do not exist.");
  }
  call_server([&] {
    if (fresh) {
      if (block >= known_blocks_) grow_to_hold(block);
      replace_page(ReadBufferExtended(index_, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, strategy),
                   page, RelationNeedsWAL(index_));
      return;
    }
    const Buffer buffer = ReadBufferExtended(index_, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    GenericXLogState* change = GenericXLogStart(index_);
    ::Page copy = GenericXLogRegisterBuffer(change, buffer, 0);
    fill(copy, page);
    memset(copy + page.used, 0, BLCKSZ - page.used);
    GenericXLogFinish(change);
    UnlockReleaseBuffer(buffer);
  });
}

bool BufferStore::acquire(Lock lock, bool wait) {
  const LOCKTAG tag = tag_of(index_, lock);
  const LockAcquireResult result =
      call_server([&] { return LockAcquire(&tag, ExclusiveLock, false, !wait); });
  if (result == LOCKACQUIRE_ALREADY_HELD || result == LOCKACQUIRE_ALREADY_CLEAR) {
    throw Error(ErrorKind::kUnsupported,
                "a distance function cannot change the index that calls it");
  }
  lock_owner_ = CurrentResourceOwner;
  return result != LOCKACQUIRE_NOT_AVAIL;
}

void BufferStore::lock(Lock lock) { acquire(lock, true); }

bool BufferStore::try_lock(Lock lock) { return acquire(lock, false); }

void BufferStore::unlock(Lock lock) noexcept {
  const LOCKTAG tag = tag_of(index_, lock);
  // An error in a user's function may have left another owner current.
  ResourceOwner current = std::exchange(CurrentResourceOwner, lock_owner_);
  LockRelease(&tag, ExclusiveLock, false);
  CurrentResourceOwner = current;
}

void write_first_page(Relation index, ForkNumber fork, const PageHeader& page) {
  const Buffer buffer = ReadBufferExtended(index, fork, P_NEW, RBM_ZERO_AND_LOCK, nullptr);
  replace_page(buffer, page, fork == INIT_FORKNUM || RelationNeedsWAL(index));
}

}  // namespace metricdb::pg
