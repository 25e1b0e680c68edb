// The metapage, block 0: where everything else is found.
#pragma once

#include "base/limits.h"
#include "storage/page_store.h"

namespace metricdb {

inline constexpr uint32_t kMagic = 0x4244544d;  // "MTDB"
inline constexpr uint16_t kFormatVersion = 2;
// The bits of Meta::features that this release understands.
inline constexpr uint32_t kKnownFeatures = 0;
inline constexpr PageRef kMetaRef{0, 1};

// Rows with a NULL key have a tree of their own, which has no codes.
enum Tree : size_t { kKeyTree, kNullTree };
inline constexpr std::array kTrees{kKeyTree, kNullTree};

// Retired blocks, oldest first, in a chain of list pages.
struct FreeQueue {
  PageRef first;
  PageRef last;
  uint32_t taken = 0;  // from the first page
  uint32_t added = 0;  // to the last page
  uint32_t count = 0;
};

// A change that has written all but the one page that commits it. If that write has happened, the
// page count and the free queue are the ones here. See Writer.
struct PendingChange {
  BlockId block = 0;    // of that page
  uint16_t offset = 0;  // of a byte that the write changes; 0 if no change is pending
  uint16_t value = 0;   // of that byte afterwards
  uint32_t page_count = 0;
  FreeQueue free;
};

// What searches for the index's own keys showed. See tree/search/calibration.h.
struct Calibration {
  static constexpr size_t kSizes = 7;
  static constexpr size_t kShortcuts = 6;
  static constexpr size_t kBuckets = 64;
  static constexpr size_t kGreatestLimits = 20;
  using Histogram = std::array<uint16_t, kBuckets>;
  using Needs = std::array<Histogram, kShortcuts>;

  PageRef model;
  uint64_t valid_until = 0;  // in Meta::inserted_rows
  uint32_t trials = 0;
  uint32_t samples = 0;  // of keys drawn for them
  std::array<Needs, kSizes> needs{};
  // The distances of the last row in those trials where it was furthest.
  std::array<std::array<float, kGreatestLimits>, kSizes> greatest_limits{};
};

// For each filter column, the registers of a HyperLogLog estimate of its distinct values.
using TagCounts = std::array<std::array<uint8_t, 64>, kMaxFilterColumns>;

struct Meta {
  static constexpr PageKind kKind = PageKind::kMeta;

  // These four lie here in every format, past and future.
  PageHeader header;
  uint32_t magic = kMagic;
  uint16_t version = kFormatVersion;
  uint16_t abandoned = 0;  // see abandon_index()

  uint64_t identity = 0;  // random, and drawn anew whenever a model is stored; see SketchCache
  uint32_t tag_columns = 0;
  uint32_t shape = 0;  // the dimension or length that all keys share; 0 without keys
  std::array<PageRef, 2> roots;

  PageRef model;               // what new regions are coded with; none until the first training
  PageRef old_model;           // what some regions still have, while `migrating`
  uint64_t trained_rows = 0;   // the size of the index when `model` was trained
  uint64_t outliers = 0;       // rows inserted since then that are outliers to it
  uint64_t next_training = 0;  // after a failed training: the row count at which to try again

  uint64_t inserted_rows = 0;  // in total; a row is counted when its region is next rewritten

  uint32_t last_stamp = kMetaRef.stamp;
  uint32_t page_count = 1;  // blocks ever handed out; the file may be longer or shorter
  FreeQueue free;
  uint8_t migrating = 0;              // some regions do not have `model` yet
  uint8_t may_have_deleted_keys = 0;  // as pivots or centres: the next VACUUM has to look
  uint8_t needs_training = 0;         // VACUUM has dropped many of `model`'s pivots
  uint8_t failed_migrations = 0;      // consecutive interrupted attempts to migrate a region

  // A bit for each optional structure that the index has. A release does not use an index that has
  // a bit it does not know, so adding such a structure needs no new format.
  uint32_t features = 0;
  uint32_t model_version = 0;  // SketchFamily::model_version() when the index was built
  // The server's full id of a transaction that left rows out of the index, or 0. See pg/am/trust.h.
  uint64_t missed_by = 0;

  PendingChange pending;
  // While VACUUM makes the entries that name the first model name the second, with fewer pivots.
  PageRef replaced_model;
  PageRef replacement;

  Calibration calibration;

  // See tree/cluster/grouping.h.
  uint64_t ungrouped_columns = 0;  // a bit for each whose values are too many to group rows by
  TagCounts tag_counts{};
};
static_assert(sizeof(Meta) == 6712);

// The metapage of an empty index.
Meta empty_meta(uint64_t identity, size_t tag_columns);

// Whether this release can read the rest of the metapage, and the pages that it leads to.
inline bool has_known_format(const Meta& meta) {
  return meta.version == kFormatVersion && meta.abandoned == 0 &&
         (meta.features & ~kKnownFeatures) == 0;
}

// Throws if the page is damaged or its format is unknown.
Meta read_meta(PageStore& store);

// Records, in an index of any format, that its table has changed without it. No release uses it
// afterwards: 0.1.0 takes the mark for part of the version.
void abandon_index(PageStore& store);

}  // namespace metricdb
