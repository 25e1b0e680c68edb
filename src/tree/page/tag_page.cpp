#include "tree/page/tag_page.h"

namespace metricdb {
namespace {

// Each slice of a number about halves the rows that a comparison leaves open, so a thousand rows
// need ten. The rest is a margin for skewed values, such as the exponents of floats.
constexpr size_t kMaxSlicesOfNumber = 24;
// Every slice of a label set matters, so on a crowded page it keeps this many times as many.
constexpr size_t kLabelsShare = 3;

// Transposes a 64 by 64 matrix of bits by swapping ever smaller blocks across the diagonal.
void transpose(std::array<uint64_t, kTagBits>& rows) {
  uint64_t low_halves = UINT32_MAX;
  for (size_t size = kTagBits / 2; size > 0; size /= 2, low_halves ^= low_halves << size) {
    for (size_t corner = 0; corner < kTagBits; corner += 2 * size) {
      for (size_t row = corner; row < corner + size; ++row) {
        const uint64_t differing = (rows[row] >> size ^ rows[row + size]) & low_halves;
        rows[row] ^= differing << size;
        rows[row + size] ^= differing;
      }
    }
  }
}

}  // namespace

// Slices are as long as the region may grow, so that rewriting the page changes few of its bytes.
TagSlicer::TagSlicer(const Index& index, const RegionLayout& layout)
    : index_(index),
      words_((layout.max_slots() + kSlotsPerWord - 1) / kSlotsPerWord),
      blocks_(index.tag_columns * words_, index.host) {}

void TagSlicer::add(size_t slot, const Row& row) {
  for (size_t column = 0; column < index_.tag_columns; ++column) {
    const Tag tag = row.tag(column);
    block(column, slot / kSlotsPerWord)[slot % kSlotsPerWord] = tag;
    const TagRange own{tag, tag};
    bits_[column] = is_empty_ ? own : bits_[column].with(own, TagKind::kLabels);
  }
  is_empty_ = false;
}

bool TagSlicer::tags_differ() const {
  return std::ranges::any_of(bits_, [](TagRange bits) { return bits.low != bits.high; });
}

TagSlicer::Column TagSlicer::find_slices(size_t column) {
  const auto are_equal = [&](size_t a, size_t b) {
    for (size_t word = 0; word < words_; ++word) {
      if (block(column, word)[a] != block(column, word)[b]) return false;
    }
    return true;
  };
  Column found;
  for (size_t bit = kTagBits; bit-- > 0;) {
    if ((bits_[column].low >> bit & 1) != 0) {
      found.directory[bit] = TagPage::kAllOnes;
    } else if ((bits_[column].high >> bit & 1) == 0) {
      found.directory[bit] = TagPage::kAllZeros;
    } else {
      size_t number = 0;
      while (number < found.kept && !are_equal(found.bits[number], bit)) ++number;
      if (number == found.kept) found.bits[found.kept++] = bit;
      found.directory[bit] = number;
    }
  }
  if (index_.tag_kinds[column] != TagKind::kLabels) {
    found.kept = std::min(found.kept, kMaxSlicesOfNumber);
  }
  return found;
}

// Drops the lowest slices of the columns that have most, until the rest fit.
void TagSlicer::fit_page(std::span<Column> columns) const {
  const size_t bytes = TagPage::kCapacity - columns.size() * sizeof(TagPage::Directory);
  const size_t room = std::min<size_t>(bytes / (words_ * sizeof(uint64_t)), TagPage::kAllZeros);
  const auto weight = [&](const Column& column) {
    const bool has_labels = index_.tag_kinds[&column - columns.data()] == TagKind::kLabels;
    return column.kept * (has_labels ? 1 : kLabelsShare);
  };
  size_t total = 0;
  for (const Column& column : columns) total += column.kept;
  for (; total > room; --total) --std::ranges::max_element(columns, {}, weight)->kept;
}

TagPage TagSlicer::make_page(size_t slots) {
  for (Block& tags : blocks_) transpose(tags);
  std::array<Column, kMaxTags> all_columns;
  const std::span<Column> columns = std::span(all_columns).first(index_.tag_columns);
  for (size_t at = 0; at < columns.size(); ++at) columns[at] = find_slices(at);
  fit_page(columns);

  TagPage page;
  page.slots = slots;
  page.words = words_;
  page.columns = columns.size();
  for (size_t at = 0; at < columns.size(); ++at) {
    Column& column = columns[at];
    for (uint8_t& number : column.directory) {
      if (number >= TagPage::kAllZeros) continue;
      number = number < column.kept ? page.slices + number : TagPage::kLeftOut;
    }
    store(reinterpret_cast<uint8_t*>(page.data.data()) + at * sizeof column.directory,
          column.directory);
    for (const size_t bit : std::span(column.bits).first(column.kept)) {
      uint64_t* slice = &page.data[page.slice_start(page.slices++)];
      for (size_t word = 0; word < words_; ++word) slice[word] = block(at, word)[bit];
    }
  }
  return page;
}

void verify_tag_page(const Index& index, const RegionLayout& layout, const RegionInfo& region) {
  if (!region.tag_page) return;
  const auto page = read_page<TagPage>(index.store, region.tag_page);
  page.check(index.tag_columns);
  const auto agrees = [&](size_t slot, uint8_t number, bool is_set) {
    if (number == TagPage::kLeftOut) return true;
    if (number >= TagPage::kAllZeros) return is_set == (number == TagPage::kAllOnes);
    return is_set == ((page.slice(number)[slot / kSlotsPerWord] >> slot % kSlotsPerWord & 1) != 0);
  };
  for_each_record(index.store, layout, region, region.live, [&](size_t slot, const Row& row) {
    for (size_t column = 0; column < page.columns && slot < page.slots; ++column) {
      for (size_t bit = 0; bit < kTagBits; ++bit) {
        expect(agrees(slot, page.directory(column)[bit], (row.tag(column) >> bit & 1) != 0),
               "A row's filter value differs from its copy on the tag page.");
      }
    }
  });
}

}  // namespace metricdb
