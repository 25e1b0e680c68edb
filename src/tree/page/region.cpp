#include "tree/page/region.h"

namespace metricdb {
namespace {

// Of the kMaxRegionPages that a head can list, these go to codes and to the records of sealed rows.
// The rest are for the tail.
constexpr size_t kMaxCodePages = 32;
constexpr size_t kMaxSealedRowPages = 16;
constexpr size_t kMaxUnusedRowPageBytes =
    300;  // at a page's end, where the next record did not fit
constexpr size_t kSealedRecordBytes =
    kMaxSealedRowPages * (RowPage::kCapacity - kMaxUnusedRowPageBytes);

// Where distances are expensive, a split computes several for each row while an insert waits. So
// regions are smaller.
constexpr size_t kMaxGroupsIfExpensive = kMaxGroups / 4;

// A tail is slower to search than sealed rows, but sealing it rewrites all of the region's codes.
// So it may fill a larger part of the slots where codes are long. These were tuned on the search
// time and the WAL volume of vector indexes filled by inserts.
constexpr size_t kShortCodeBytes = 256;
constexpr size_t kSlotsPerTailRowIfShort = 12;
constexpr size_t kSlotsPerTailRowIfLong = 6;
// Copying a group of the tail to the code pages writes a page for each level, and after a
// checkpoint each is logged whole. With longer codes than this, that took more WAL than rewriting
// the region.
constexpr size_t kMaxCopiedCodeBytes = 512;

size_t code_pages_for(std::span<const Level> levels, size_t groups) {
  CodeCursor cursor{};
  for (size_t at = 1; at < levels.size(); ++at) cursor.pass(levels[at], groups, [](CodeRun) {});
  return cursor.page + 1;
}

size_t stored_key_bytes(size_t key_bytes) {
  return key_bytes > kMaxInlineKeyBytes ? sizeof(BlobPlace) : key_bytes;
}

}  // namespace

RegionLayout::RegionLayout(const Sketch& sketch, size_t tag_columns)
    : levels_(sketch.levels()),
      code_bytes_(sketch.code_bytes()),
      tag_bytes_(tag_columns * sizeof(Tag)) {
  for (size_t at = 1; at < levels_.size(); ++at)
    offsets_[at] = offsets_[at - 1] + levels_[at - 1].width;
  const auto most = [](size_t room, size_t row_bytes) {
    return row_bytes == 0 ? kMaxGroups : std::min(kMaxGroups, room / (row_bytes * kGroupRows));
  };
  size_t groups = std::min(most(sizeof(RegionHead::codes), first_bytes()),
                           most(kMaxCodePages * CodePage::kCapacity, deep_bytes()));
  if (sketch.has_expensive_distances()) groups = std::min(groups, kMaxGroupsIfExpensive);
  while (code_pages_for(levels_, groups) > kMaxCodePages) --groups;
  max_slots_ = groups * kGroupRows;
}

float RegionLayout::weight(size_t key_bytes) const {
  const auto share = [](size_t part, size_t whole) {
    return round_down(static_cast<double>(part) / static_cast<double>(whole));
  };
  const size_t record = kRowIdBytes + tag_bytes_ + sizeof(StoredDistance) + sizeof(uint16_t) +
                        stored_key_bytes(key_bytes);
  return std::max({share(1, max_rows()), share(record, kSealedRecordBytes),
                   share(key_bytes, kFullBlobBytes * 3 / 4)});
}

size_t RegionLayout::max_tail() const {
  if (deep_bytes() == 0) return kMaxSlots;
  return std::max(kGroupRows,
                  max_slots_ / (deep_bytes() <= kShortCodeBytes ? kSlotsPerTailRowIfShort
                                                                : kSlotsPerTailRowIfLong));
}

// A tail that is copied to the code pages may be twice as long as one that is not.
size_t RegionLayout::groups_with_tail(size_t groups) const {
  if (deep_bytes() > kMaxCopiedCodeBytes) return groups;
  return std::min(
      {groups + 2 * max_tail() / kGroupRows, groups + groups / 2, max_slots_ / kGroupRows});
}

bool RegionLayout::has_room(const RegionInfo& region) const {
  const bool may_grow =
      region.tail_rows() < max_tail() || region.slots < region.code_groups * kGroupRows;
  return may_grow && region.slots < max_slots_ && region.page_count() < kMaxRegionPages &&
         region.blob_bytes < kFullBlobBytes;
}

// A record is: row id, tags, distance to the centre, the tail's deeper levels, key or BlobPlace.
size_t RegionLayout::bytes_before_key(const RegionInfo& region, size_t slot) const {
  return kRowIdBytes + tag_bytes_ + (region.has_centre != 0 ? sizeof(StoredDistance) : 0) +
         (slot >= region.sealed_slots ? deep_bytes() : 0);
}

size_t RegionLayout::record_bytes(const RegionInfo& region, size_t slot, const Row& row) const {
  return bytes_before_key(region, slot) + stored_key_bytes(row.place.bytes);
}

void RegionLayout::put_record(const RegionInfo& region, size_t slot, const Row& row, RowPage& page,
                              size_t record) const {
  static_assert(std::endian::native == std::endian::little);
  uint8_t* to = &page.data[page.start(record)];
  const auto put = [&](Bytes bytes) { to = std::ranges::copy(bytes, to).out; };
  put(bytes_of(&row.id).first(kRowIdBytes));
  put({row.tags, tag_bytes_});
  if (region.has_centre != 0) put(bytes_of(&row.to_centre));
  if (slot >= region.sealed_slots) put({row.code + first_bytes(), deep_bytes()});
  put(row.has_long_key() ? bytes_of(&row.place) : row.key_bytes());
  store<uint16_t>(&page.data[RowPage::mark_offset(record)],
                  (to - page.data.data()) | (row.has_long_key() ? RowPage::kLongKey : 0));
}

Row RegionLayout::record(const RegionInfo& region, size_t slot, const RowPage& page,
                         size_t record) const {
  const size_t start = page.start(record);
  const size_t key_start = start + bytes_before_key(region, slot);
  const size_t end = page.start(record + 1);
  expect(key_start <= end && end <= RowPage::kCapacity, "A record lies outside its page.");

  Row row;
  const uint8_t* from = &page.data[start];
  row.id = load<uint32_t>(from) | RowId{load<uint16_t>(from + sizeof(uint32_t))} << 32;
  row.tags = from + kRowIdBytes;
  row.code = row.tags + tag_bytes_;
  if (region.has_centre != 0) {
    row.to_centre = load<StoredDistance>(row.code);
    row.code += sizeof(StoredDistance);
  }
  const bool is_long = (page.mark(record) & RowPage::kLongKey) != 0;
  if (!is_long) {
    row.key = page.data.data() + key_start;
    row.place.bytes = end - key_start;
  } else if (end - key_start == sizeof(BlobPlace)) {
    row.place = load<BlobPlace>(&page.data[key_start]);
  }
  expect(row.has_long_key() == is_long && row.place.bytes <= kMaxKeyBytes,
         "A key's size is out of range.");
  return row;
}

RegionInfo read_region_info(PageStore& store, const RegionLayout& layout, PageRef head) {
  const auto region = read_page<RegionInfo>(store, head);
  layout.check(region);
  return region;
}

void list_region_blocks(PageRef head, const RegionInfo& region, Vector<BlockId>& blocks) {
  blocks.push_back(head.block);
  if (region.tag_page) blocks.push_back(region.tag_page.block);
  blocks.insert(blocks.end(), region.pages.begin(), region.pages.begin() + region.page_count());
}

}  // namespace metricdb
