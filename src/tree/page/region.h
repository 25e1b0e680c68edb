// The pages of a region: the leaf of the tree, with up to a thousand rows that lie near each other.
//
// Each row has a slot. The head page holds level 0 of every slot's code, and a bitmap of the live
// slots. A row's record (its id, tags and key) lies on a row page, in slot order. A long key lies
// in the region's blob.
//
// The rows that the region was created with are *sealed*: their deeper levels (1 and up) lie column
// by column on code pages. Rows appended later are the *tail*, and keep those levels in their
// records, starting on a new row page. If the code pages have room, each full group of the tail is
// copied there too, since columns are faster to search.
#pragma once

#include <bit>

#include "sketch/group.h"
#include "storage/blob.h"
#include "tree/page/node.h"

namespace metricdb {

inline constexpr size_t kMaxGroups = 64;
inline constexpr size_t kMaxSlots = kMaxGroups * kGroupRows;
inline constexpr size_t kMaxRegionPages = 53;
inline constexpr size_t kMaxInlineKeyBytes = 200;
// A region whose blob is this large takes no more rows, which keeps a rewrite short.
inline constexpr size_t kFullBlobBytes = size_t{4} << 20;

constexpr size_t groups_for(size_t slots) { return (slots + kGroupRows - 1) / kGroupRows; }

// A set of a region's slots.
struct SlotSet {
  std::array<GroupMask, kMaxGroups> groups{};

  void add(size_t slot) { groups[slot / kGroupRows] |= 1U << slot % kGroupRows; }
  void remove(size_t slot) { groups[slot / kGroupRows] &= ~(1U << slot % kGroupRows); }

  bool contains(size_t slot) const {
    return (groups[slot / kGroupRows] >> slot % kGroupRows & 1) != 0;
  }

  bool any_in_groups(size_t from, size_t to) const {
    GroupMask any = 0;
    for (size_t group = from; group < to; ++group) any |= groups[group];
    return any != 0;
  }

  // Counts bits in parallel: the portable build has no instruction for it, and this vectorises.
  size_t count_in_groups(size_t from, size_t to) const {
    uint16_t count = 0;
    for (size_t group = from; group < to; ++group) {
      uint16_t bits = groups[group];
      bits -= bits >> 1 & 0x5555;
      bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
      bits = (bits + (bits >> 4)) & 0x0f0f;
      count += static_cast<uint16_t>(bits * 0x0101) >> 8;
    }
    return count;
  }

  size_t size() const { return count_in_groups(0, kMaxGroups); }

  // The first member from `slot` on, or a number that is at least `end`.
  size_t next(size_t slot, size_t end) const {
    while (slot < end) {
      const unsigned rest = groups[slot / kGroupRows] >> slot % kGroupRows;
      if (rest != 0) return slot + std::countr_zero(rest);
      slot = (slot | (kGroupRows - 1)) + 1;
    }
    return slot;
  }
};

// A head page without its codes.
struct RegionInfo {
  static constexpr PageKind kKind = PageKind::kRegionHead;

  PageHeader header;
  PageRef blob;
  uint32_t blob_bytes = 0;
  uint16_t slots = 0;
  uint16_t sealed_slots = 0;  // on code pages, in whole groups; those beyond sealed_rows are empty
  uint16_t sealed_rows = 0;
  uint16_t outliers = 0;  // in the tail
  uint8_t code_pages = 0;
  uint8_t row_pages = 0;
  uint8_t has_centre = 0;
  uint8_t code_groups = 0;  // that the code pages have room for
  SlotSet live;
  std::array<BlockId, kMaxRegionPages> pages{};         // code pages, then row pages
  std::array<uint16_t, kMaxRegionPages> first_slots{};  // of each row page
  uint16_t last_record_bytes = 0;                       // for guessing where the tail's records lie
  PageRef tag_page;                                     // none while all rows have the same tags

  size_t page_count() const { return code_pages + row_pages; }
  size_t tail_rows() const { return slots - std::max(sealed_slots, sealed_rows); }
  // How many slots, from the first, have their deeper levels on the code pages.
  size_t column_slots() const {
    return std::min<size_t>(slots / kGroupRows, code_groups) * kGroupRows;
  }
  PageRef page(size_t at) const { return {pages[at], header.stamp}; }
  PageRef row_page(size_t at) const { return page(code_pages + at); }
  size_t end_slot(size_t row_page) const {
    return row_page + 1 < row_pages ? std::min(first_slots[row_page + 1], slots) : slots;
  }
};
static_assert(sizeof(RegionInfo) == 512);

struct RegionHead : RegionInfo {
  std::array<uint8_t, 7680> codes{};
};
static_assert(sizeof(RegionHead) == kPageBytes);

struct CodePage {
  static constexpr PageKind kKind = PageKind::kCodes;
  static constexpr size_t kCapacity = 8128;

  PageHeader header;
  std::array<uint8_t, 32> padding{};  // to a cache line
  std::array<uint8_t, kCapacity> codes{};
};
static_assert(sizeof(CodePage) == kPageBytes);

// Records grow from the front. Their end offsets, the marks, grow from the back, two bytes each.
struct RowPage {
  static constexpr PageKind kKind = PageKind::kRows;
  static constexpr size_t kCapacity = 8160;
  static constexpr uint16_t kLongKey = 0x8000;  // in a mark: the record's key is a BlobPlace

  PageHeader header;
  std::array<uint8_t, kCapacity> data{};

  static size_t mark_offset(size_t record) { return kCapacity - (record + 1) * sizeof(uint16_t); }
  uint16_t mark(size_t record) const { return load<uint16_t>(&data[mark_offset(record)]); }
  size_t start(size_t record) const { return record == 0 ? 0 : mark(record - 1) & ~kLongKey; }
  bool has_room(size_t record, size_t bytes) const {
    return start(record) + bytes <= mark_offset(record);
  }
};
static_assert(sizeof(RowPage) == kPageBytes);

// A row, on a page or in memory. Its pointers are not aligned.
struct Row {
  RowId id = 0;
  const uint8_t* tags = nullptr;
  const uint8_t* code = nullptr;  // on a page: only the deeper levels, and only in the tail
  const uint8_t* key = nullptr;   // null for a long key that has not been read
  BlobPlace place;                // `bytes` is the key's size, long or short
  StoredDistance to_centre;

  // Points into `row`, and has no code yet.
  static Row of(const NewRow& row) {
    const Bytes key = row.key.value_or(Bytes{});
    return {.id = row.id,
            .tags = bytes_of(row.tags.data()).data(),
            .key = key.data(),
            .place = {.bytes = static_cast<uint32_t>(key.size())}};
  }

  Tag tag(size_t column) const { return load<Tag>(tags + column * sizeof(Tag)); }
  // The ranges that hold just this row.
  TagRanges tag_ranges(size_t columns) const {
    TagRanges ranges{};
    for (size_t at = 0; at < columns; ++at) ranges[at] = {tag(at), tag(at)};
    return ranges;
  }
  Bytes key_bytes() const { return {key, place.bytes}; }
  bool has_long_key() const { return place.bytes > kMaxInlineKeyBytes; }
};

// Where things lie in the regions of one sketch.
class RegionLayout {
 public:
  RegionLayout(const Sketch& sketch, size_t tag_columns);

  std::span<const Level> levels() const { return levels_; }
  size_t first_bytes() const { return levels_.empty() ? 0 : levels_[0].width; }
  // Where a level starts in a code.
  size_t offset_of(size_t level) const { return offsets_[level]; }
  size_t deep_bytes() const { return code_bytes_ - first_bytes(); }
  size_t code_bytes() const { return code_bytes_; }
  size_t tag_bytes() const { return tag_bytes_; }
  size_t max_slots() const { return max_slots_; }
  // Of a new region, which leaves one group of slots free for inserts.
  size_t max_rows() const { return max_slots_ - kGroupRows; }
  size_t head_bytes(size_t slots) const {
    return sizeof(RegionInfo) + groups_for(slots) * kGroupRows * first_bytes();
  }

  // The fraction of a region that a row fills. A new region whose weights sum to at most 1 still
  // has room for an insert.
  float weight(size_t key_bytes) const;
  bool has_room(const RegionInfo& region) const;
  // How many groups to reserve on the code pages of a new region of `groups`, to hold its tail too.
  size_t groups_with_tail(size_t groups) const;

  // Throws unless the counts are within range, so that they can be used as indexes.
  void check(const RegionInfo& region) const {
    expect(region.slots <= max_slots_ && region.sealed_slots <= region.slots &&
               region.sealed_rows <= region.slots && region.sealed_slots % kGroupRows == 0 &&
               region.sealed_slots <= region.code_groups * kGroupRows &&
               region.code_groups * kGroupRows <= max_slots_ && region.row_pages >= 1 &&
               region.page_count() <= kMaxRegionPages && region.first_slots[0] == 0,
           "A region's counts are out of range.");
  }

  size_t record_bytes(const RegionInfo& region, size_t slot, const Row& row) const;
  // Writes the record for `slot` as a page's record number `record`, for which there is room.
  void put_record(const RegionInfo& region, size_t slot, const Row& row, RowPage& page,
                  size_t record) const;
  Row record(const RegionInfo& region, size_t slot, const RowPage& page, size_t record) const;

 private:
  size_t max_tail() const;
  size_t bytes_before_key(const RegionInfo& region, size_t slot) const;

  std::span<const Level> levels_;
  size_t code_bytes_;
  size_t tag_bytes_;
  size_t max_slots_;
  std::array<uint16_t, kMaxLevels> offsets_{};
};

// Some consecutive groups of one level on one code page.
struct CodeRun {
  size_t groups_before(size_t end) const {
    return std::clamp(end, first_group, first_group + groups) - first_group;
  }

  size_t page;
  size_t offset;
  size_t first_group;
  size_t groups;
};

// A place among a region's code pages. Levels follow each other, and no group straddles pages.
struct CodeCursor {
  uint32_t page;
  uint32_t offset;

  // Passes over a level of `groups` groups, calling visit(run) for each page that it touches.
  template <class Visit>
  void pass(Level level, size_t groups, Visit&& visit) {
    const auto bytes = static_cast<uint32_t>(group_bytes(level));
    for (size_t done = 0; done < groups;) {
      if (offset + bytes > CodePage::kCapacity) *this = {page + 1, 0};
      const uint32_t room = static_cast<uint32_t>(CodePage::kCapacity - offset) / bytes;
      const size_t count = std::min<size_t>(groups - done, room);
      visit(CodeRun{page, offset, done, count});
      offset += count * bytes;
      done += count;
    }
  }
};

// Calls visit(slot, row) for each of `slots`, in order, with the row's page pinned.
template <class Visit>
void for_each_record(PageStore& store, const RegionLayout& layout, const RegionInfo& region,
                     const SlotSet& slots, Visit&& visit) {
  // `reached` keeps a damaged head from making this visit a slot twice.
  for (size_t at = 0, reached = 0; at < region.row_pages; ++at) {
    const size_t first = region.first_slots[at];
    const size_t end = region.end_slot(at);
    size_t slot = slots.next(std::max(first, reached), end);
    reached = std::max(reached, end);
    if (slot >= end) continue;
    const Pinned<RowPage> page(store, region.row_page(at));
    for (; slot < end; slot = slots.next(slot + 1, end)) {
      visit(slot, layout.record(region, slot, *page, slot - first));
    }
  }
}

RegionInfo read_region_info(PageStore& store, const RegionLayout& layout, PageRef head);

// Adds the head, code, row and tag pages, but not the blob's.
void list_region_blocks(PageRef head, const RegionInfo& region, Vector<BlockId>& blocks);

}  // namespace metricdb
