#include "tree/search/tag_filter.h"

#include "tree/page/tag_page.h"

namespace metricdb {
namespace {

// Each range costs a pass down the slices. With more than this, reading the records is quicker.
// Chosen, not measured.
constexpr size_t kMaxSlicedRanges = 64;

// Those of the sorted `ranges` that overlap `tags`.
std::span<const TagRange> overlapping(std::span<const TagRange> ranges, TagRange tags) {
  const auto first = std::ranges::lower_bound(ranges, tags.low, {}, &TagRange::high);
  return {first, std::ranges::upper_bound(first, ranges.end(), tags.high, {}, &TagRange::low)};
}

// Requires that `ranges` all overlap `tags`.
TagMatch match_ranges(std::span<const TagRange> ranges, TagRange tags) {
  if (ranges.empty()) return TagMatch::kNone;
  return ranges[0].low <= tags.low && tags.high <= ranges[0].high ? TagMatch::kAll
                                                                  : TagMatch::kSome;
}

TagMatch match_tags(const TagFilter& filter, TagRange tags) {
  TagMatch match = match_ranges(overlapping(filter.ranges, tags), tags);
  for (const Tag labels : filter.label_sets) {
    if ((tags.low & labels) == labels) return TagMatch::kAll;
    if ((tags.high & labels) == labels) match = TagMatch::kSome;
  }
  return match;
}

bool matches_row(std::span<const TagFilter> filters, const Row& row) {
  return std::ranges::all_of(filters, [&](const TagFilter& filter) {
    const Tag tag = row.tag(filter.column);
    return match_tags(filter, {tag, tag}) == TagMatch::kAll;
  });
}

// Applies one filter to a tag page. The compiler turns its loops over words into vector
// instructions.
class SliceFilter {
 public:
  SliceFilter(const TagPage& page, const TagFilter& filter, const Slice& rows)
      : page_(page), directory_(page.directory(filter.column)), words_(page.words) {
    for (const Tag labels : filter.label_sets) find_labels(rows, labels);
    if (!filter.ranges.empty()) find_ranges(rows, filter.ranges, 0, kTagBits);
  }

  Slice passing{};    // certainly
  Slice undecided{};  // the slices that would tell are not on the page

 private:
  void add(const Slice& rows, Slice& to) const {
    for (size_t word = 0; word < words_; ++word) to[word] |= rows[word];
  }

  // Keeps the rows whose bit in a slice is `wanted`. Returns whether there are any.
  bool keep(Slice& rows, uint8_t number, bool wanted) const {
    const uint64_t* slice = page_.slice(number);
    const uint64_t flip = wanted ? 0 : UINT64_MAX;
    uint64_t any = 0;
    for (size_t word = 0; word < words_; ++word) any |= rows[word] &= slice[word] ^ flip;
    return any != 0;
  }

  void find_labels(Slice rows, Tag labels) {
    bool is_certain = true;
    for (; labels != 0; labels &= labels - 1) {
      const uint8_t number = directory_[std::countr_zero(labels)];
      if (number == TagPage::kAllZeros) return;
      if (number == TagPage::kLeftOut) {
        is_certain = false;
      } else if (number != TagPage::kAllOnes && !keep(rows, number, true)) {
        return;
      }
    }
    add(rows, is_certain ? passing : undecided);
  }

  // The tags of `rows` all equal `prefix` but for their lowest `bits` bits. This divides the rows
  // by the next bit, until the tags that a part can have lie all inside `ranges` or all outside.
  void find_ranges(Slice rows, std::span<const TagRange> ranges, Tag prefix, size_t bits) {
    for (;; --bits) {
      const TagRange tags{prefix, bits == 0 ? prefix : prefix | UINT64_MAX >> (kTagBits - bits)};
      ranges = overlapping(ranges, tags);
      const TagMatch match = match_ranges(ranges, tags);
      if (match == TagMatch::kAll) add(rows, passing);
      if (match != TagMatch::kSome) return;

      const uint8_t number = directory_[bits - 1];
      const Tag with_one = prefix | Tag{1} << (bits - 1);
      if (number == TagPage::kAllOnes) {
        prefix = with_one;
      } else if (number != TagPage::kAllZeros) {
        if (number == TagPage::kLeftOut || ranges.size() > kMaxSlicedRanges) {
          return add(rows, undecided);
        }
        if (Slice ones = rows; keep(ones, number, true)) {
          find_ranges(ones, ranges, with_one, bits - 1);
        }
        if (!keep(rows, number, false)) return;
      }
    }
  }

  const TagPage& page_;
  const TagPage::Directory& directory_;
  size_t words_;
};

// Removes the rows that the page rules out from `slots`, and returns those that it leaves open.
SlotSet filter_by_slices(const TagPage& page, std::span<const TagFilter> filters, SlotSet& slots) {
  auto rows = std::bit_cast<Slice>(slots);
  Slice later{};  // appended since the page was written
  for (size_t word = page.slots / kSlotsPerWord; word < rows.size(); ++word) {
    const size_t covered = word == page.slots / kSlotsPerWord ? page.slots % kSlotsPerWord : 0;
    later[word] = rows[word] & UINT64_MAX << covered;
    rows[word] ^= later[word];
  }
  Slice open{};
  for (const TagFilter& filter : filters) {
    if (rows == Slice{}) break;
    const SliceFilter found(page, filter, rows);
    for (size_t word = 0; word < rows.size(); ++word) {
      rows[word] = found.passing[word] | found.undecided[word];
      open[word] = (open[word] | ~found.passing[word]) & rows[word];
    }
  }
  for (size_t word = 0; word < rows.size(); ++word) {
    rows[word] |= later[word];
    open[word] |= later[word];
  }
  slots = std::bit_cast<SlotSet>(rows);
  return std::bit_cast<SlotSet>(open);
}

}  // namespace

TagMatch match_entry(std::span<const TagFilter> filters, const Entry& entry) {
  TagMatch match = TagMatch::kAll;
  for (const TagFilter& filter : filters) {
    match = std::min(match, match_tags(filter, entry.tags[filter.column]));
  }
  return match;
}

void filter_region(PageStore& store, const RegionLayout& layout, const RegionInfo& region,
                   std::span<const TagFilter> filters, SlotSet& slots) {
  SlotSet open = slots;
  if (region.tag_page) {
    const Pinned<TagPage> page(store, region.tag_page);
    page->check(layout.tag_bytes() / sizeof(Tag));
    open = filter_by_slices(*page, filters, slots);
  }
  for_each_record(store, layout, region, open, [&](size_t slot, const Row& row) {
    if (!matches_row(filters, row)) slots.remove(slot);
  });
}

}  // namespace metricdb
