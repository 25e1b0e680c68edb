#include "tree/page/region_writer.h"

#include "tree/page/tag_page.h"

namespace metricdb {
namespace {

void append_long_keys(const Index& index, Writer& writer, RegionInfo& region, std::span<Row> rows) {
  size_t bytes = 0;
  for (const Row& row : rows) bytes += row.has_long_key() ? row.place.bytes : 0;
  if (bytes == 0) return;
  BlobAppender appender(writer, index.store, region.blob, region.blob_bytes, bytes);
  for (Row& row : rows) {
    if (row.has_long_key()) row.place = appender.append(row.key_bytes());
  }
  region.blob = appender.blob();
  region.blob_bytes += bytes;
}

// Lays out the level that starts at byte `in_code` of each row's code.
void put_lanes(Level level, size_t in_code, std::span<const Row> rows, uint8_t* groups) {
  for (size_t at = 0; at < rows.size(); ++at) {
    put_lane(level, groups + at / kGroupRows * group_bytes(level), at % kGroupRows,
             rows[at].code + in_code);
  }
}

Vector<CodePage> make_code_pages(const RegionLayout& layout, std::span<const Row> rows,
                                 size_t groups, Host& host) {
  Vector<CodePage> pages(host);
  const std::span<const Level> levels = layout.levels();
  CodeCursor cursor{};
  for (size_t at = 1; at < levels.size(); ++at) {
    cursor.pass(levels[at], groups, [&](CodeRun run) {
      pages.resize(run.page + 1);
      const std::span<const Row> rest =
          rows.subspan(std::min(rows.size(), run.first_group * kGroupRows));
      put_lanes(levels[at], layout.offset_of(at),
                rest.first(std::min(rest.size(), run.groups * kGroupRows)),
                &pages.back().codes[run.offset]);
      pages.back().header.used =
          offsetof(CodePage, codes) + run.offset + run.groups * group_bytes(levels[at]);
    });
  }
  return pages;
}

Vector<RowPage> make_row_pages(const RegionLayout& layout, RegionInfo& region,
                               std::span<const Row> rows, Host& host) {
  Vector<RowPage> pages(1, host);
  size_t record = 0;
  for (size_t slot = 0; slot < rows.size(); ++slot) {
    const Row& row = rows[slot];
    if (!pages.back().has_room(record, layout.record_bytes(region, slot, row))) {
      region.first_slots[pages.size()] = slot;
      pages.emplace_back();
      record = 0;
    }
    layout.put_record(region, slot, row, pages.back(), record++);
  }
  return pages;
}

// Copies the deeper levels of the region's last group from its records to the code pages.
void copy_to_columns(const Index& index, Writer& writer, const RegionLayout& layout,
                     const RegionInfo& region) {
  const size_t group = region.slots / kGroupRows - 1;
  SlotSet slots;
  slots.groups[group] = std::numeric_limits<GroupMask>::max();
  ByteVector codes(kGroupRows * layout.deep_bytes(), index.host);
  for_each_record(index.store, layout, region, slots, [&](size_t slot, const Row& row) {
    std::copy_n(row.code, layout.deep_bytes(),
                codes.data() + slot % kGroupRows * layout.deep_bytes());
  });
  // Levels that share a page are written together.
  std::optional<size_t> held;
  CodePage page;
  const auto write_held = [&] {
    if (!held) return;
    expect(page.header.used >= offsetof(CodePage, codes) && page.header.used <= kPageBytes,
           "A code page's length is out of range.");
    writer.update(region.pages[*held], page, page.header.used);
  };
  CodeCursor cursor{};
  for (size_t at = 1; at < layout.levels().size(); ++at) {
    const Level level = layout.levels()[at];
    const size_t offset = layout.offset_of(at) - layout.first_bytes();
    cursor.pass(level, region.code_groups, [&](CodeRun run) {
      if (group < run.first_group || group >= run.first_group + run.groups) return;
      if (held != run.page) {
        write_held();
        held = run.page;
        page = read_page<CodePage>(index.store, region.page(run.page));
      }
      for (size_t lane = 0; lane < kGroupRows; ++lane) {
        put_lane(level, &page.codes[run.offset + (group - run.first_group) * group_bytes(level)],
                 lane, &codes[lane * layout.deep_bytes() + offset]);
      }
    });
  }
  write_held();
}

// Writes the region's tag page anew from its records, or gives it one.
void update_tag_page(const Index& index, Writer& writer, const RegionLayout& layout,
                     RegionInfo& region) {
  TagSlicer slicer(index, layout);
  for_each_record(index.store, layout, region, region.live,
                  [&](size_t slot, const Row& row) { slicer.add(slot, row); });
  if (!region.tag_page && !slicer.tags_differ()) return;
  TagPage page = slicer.make_page(region.slots);
  if (region.tag_page) {
    page.header = {.stamp = region.tag_page.stamp, .kind = TagPage::kKind};
    writer.update(region.tag_page.block, page, page.used_bytes());
  } else {
    region.tag_page = writer.allocate();
    writer.create(region.tag_page, page, page.used_bytes());
  }
}

}  // namespace

PageRef create_region(const Index& index, Writer& writer, const RegionLayout& layout,
                      std::span<Row> rows, bool has_centre, const RegionInfo* blob_of,
                      Growth growth) {
  RegionHead head;
  head.sealed_rows = rows.size();
  head.sealed_slots = layout.deep_bytes() > 0 ? groups_for(rows.size()) * kGroupRows : 0;
  const size_t groups = head.sealed_slots / kGroupRows;
  head.code_groups = growth == Growth::kExpected ? layout.groups_with_tail(groups) : groups;
  head.slots = std::max(head.sealed_slots, head.sealed_rows);
  head.has_centre = has_centre ? 1 : 0;
  for (size_t slot = 0; slot < rows.size(); ++slot) head.live.add(slot);
  if (blob_of != nullptr) {
    head.blob = blob_of->blob;
    head.blob_bytes = blob_of->blob_bytes;
  } else {
    append_long_keys(index, writer, head, rows);
  }
  if (!layout.levels().empty()) put_lanes(layout.levels()[0], 0, rows, head.codes.data());
  Vector<CodePage> code_pages = make_code_pages(layout, rows, head.code_groups, index.host);
  Vector<RowPage> row_pages = make_row_pages(layout, head, rows, index.host);
  head.code_pages = code_pages.size();
  head.row_pages = row_pages.size();
  TagSlicer slicer(index, layout);
  for (size_t slot = 0; slot < rows.size(); ++slot) slicer.add(slot, rows[slot]);
  const size_t tag_pages = slicer.tags_differ() ? 1 : 0;

  // The head comes first, so that a search reads a freshly built file forwards.
  std::array<BlockId, 2 + kMaxRegionPages> blocks{};
  head.header.stamp = writer.allocate(std::span(blocks).first(1 + tag_pages + head.page_count()));
  std::copy_n(blocks.begin() + 1 + tag_pages, head.page_count(), head.pages.begin());
  const PageRef ref{blocks[0], head.header.stamp};
  if (tag_pages > 0) head.tag_page = {blocks[1], ref.stamp};
  writer.create(ref, head, layout.head_bytes(head.slots));
  if (head.tag_page) {
    TagPage page = slicer.make_page(head.slots);
    writer.create(head.tag_page, page, page.used_bytes());
  }
  for (size_t at = 0; at < code_pages.size(); ++at) {
    writer.create(head.page(at), code_pages[at], code_pages[at].header.used);
  }
  for (size_t at = 0; at < row_pages.size(); ++at) writer.create(head.row_page(at), row_pages[at]);
  return ref;
}

void append_to_region(const Index& index, Writer& writer, const RegionLayout& layout, BlockId block,
                      RegionHead& head, Row row) {
  append_long_keys(index, writer, head, {&row, 1});

  const size_t slot = head.slots;
  const size_t last = head.row_pages - 1;
  expect(head.first_slots[last] <= slot, "A region's row pages are out of order.");
  const size_t record = slot - head.first_slots[last];
  auto page = read_page<RowPage>(index.store, head.row_page(last));
  head.last_record_bytes = layout.record_bytes(head, slot, row);
  if (slot != head.sealed_slots && page.has_room(record, head.last_record_bytes)) {
    layout.put_record(head, slot, row, page, record);
    writer.update(head.row_page(last).block, page);
  } else {
    page = {};
    layout.put_record(head, slot, row, page, 0);
    head.pages[head.page_count()] = writer.allocate().block;
    head.first_slots[head.row_pages++] = slot;
    writer.create(head.row_page(last + 1), page);
  }

  if (!layout.levels().empty()) {
    const Level level = layout.levels()[0];
    put_lane(level, &head.codes[slot / kGroupRows * group_bytes(level)], slot % kGroupRows,
             row.code);
  }
  head.live.add(head.slots++);
  if (head.slots == head.column_slots()) copy_to_columns(index, writer, layout, head);
  // Until their group is complete, searches take new rows' tags from their records.
  if (index.tag_columns > 0 && head.slots % kGroupRows == 0)
    update_tag_page(index, writer, layout, head);
  writer.commit(block, head, layout.head_bytes(head.slots));
}

}  // namespace metricdb
