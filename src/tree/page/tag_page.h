// A region's tags, column by column, so that a search can test many rows with one instruction.
//
// This is a bit-sliced index (O'Neil and Quass). A *slice* is one bit of one tag for every slot. A
// bit that is the same in all rows takes no room, and equal slices are stored once, so a column of
// a few values has a few slices. Low bits are left out where there are too many.
//
// The page is only a copy of the tags in the records, which decide whatever it leaves open.
#pragma once

#include "tree/page/region.h"

namespace metricdb {

inline constexpr size_t kSlotsPerWord = 64;

// A bit for each slot.
using Slice = std::array<uint64_t, kMaxSlots / kSlotsPerWord>;

struct TagPage {
  static constexpr PageKind kKind = PageKind::kTags;
  static constexpr size_t kCapacity = 8128;

  // What a directory holds in place of a slice's number.
  static constexpr uint8_t kAllZeros = 253;
  static constexpr uint8_t kAllOnes = 254;
  static constexpr uint8_t kLeftOut = 255;

  // For each bit of a tag, from the lowest: the number of its slice.
  using Directory = std::array<uint8_t, kTagBits>;

  PageHeader header;
  uint16_t slots = 0;  // it says nothing of later ones
  uint16_t words = 0;  // in a slice
  uint16_t columns = 0;
  uint16_t slices = 0;
  std::array<uint8_t, 24> padding{};  // to a cache line
  // A directory for each tag column, and then the slices.
  std::array<uint64_t, kCapacity / sizeof(uint64_t)> data{};

  // Throws unless the counts are within range.
  void check(size_t tag_columns) const {
    expect(columns == tag_columns && words <= Slice().size() && slots <= words * kSlotsPerWord &&
               used_bytes() <= kPageBytes,
           "A tag page's counts are out of range.");
  }
  size_t used_bytes() const {
    return offsetof(TagPage, data) + slice_start(slices) * sizeof data[0];
  }

  const Directory& directory(size_t column) const {
    return reinterpret_cast<const Directory*>(data.data())[column];
  }
  size_t slice_start(size_t number) const {
    return columns * sizeof(Directory) / sizeof data[0] + number * words;
  }
  const uint64_t* slice(size_t number) const {
    expect(number < slices, "A tag page names a slice that it does not have.");
    return data.data() + slice_start(number);
  }
};
static_assert(sizeof(TagPage) == kPageBytes);

// Collects the tags of a region's rows, and makes their page.
class TagSlicer {
 public:
  TagSlicer(const Index& index, const RegionLayout& layout);

  void add(size_t slot, const Row& row);
  // Without that, the region's entry decides every filter, and the page would be useless.
  bool tags_differ() const;
  // Requires that the live rows among the first `slots` have been added.
  TagPage make_page(size_t slots);

 private:
  struct Column {
    TagPage::Directory directory{};        // numbers count from the column's first slice
    std::array<uint8_t, kTagBits> bits{};  // of its distinct slices, from the highest
    size_t kept = 0;                       // how many of those go on the page
  };

  // Until make_page() transposes them, these hold the tags of each run of 64 slots.
  using Block = std::array<uint64_t, kTagBits>;
  Block& block(size_t column, size_t word) { return blocks_[column * words_ + word]; }

  Column find_slices(size_t column);
  void fit_page(std::span<Column> columns) const;

  const Index& index_;
  size_t words_;
  Vector<Block> blocks_;
  bool is_empty_ = true;
  TagRanges bits_{};  // that all tags of a column have, and that any has
};

// Throws unless the region's tag page, if it has one, agrees with its records.
void verify_tag_page(const Index& index, const RegionLayout& layout, const RegionInfo& region);

}  // namespace metricdb
