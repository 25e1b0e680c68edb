#include "tree/page/row_batch.h"

namespace metricdb {

RegionInfo RowBatch::add_region(const RegionLayout& layout, PageRef head) {
  const auto region = read_page<RegionHead>(index_.store, head);
  layout.check(region);
  const std::span<const Level> levels = layout.levels();
  uint8_t* const codes = arena_.take(region.slots * layout.code_bytes());
  const auto code_of = [&](size_t slot) { return codes + slot * layout.code_bytes(); };
  const auto copy_lanes = [&](Level level, size_t in_code, const uint8_t* groups, size_t from,
                              size_t to) {
    for (size_t slot = from; slot < to; ++slot) {
      get_lane(level, groups + (slot - from) / kGroupRows * group_bytes(level), slot % kGroupRows,
               code_of(slot) + in_code);
    }
  };

  if (!levels.empty()) copy_lanes(levels[0], 0, region.codes.data(), 0, region.slots);
  CodeCursor cursor{};
  for (size_t at = 1; at < levels.size(); ++at) {
    cursor.pass(levels[at], region.code_groups, [&](CodeRun run) {
      run.groups = run.groups_before(region.column_slots() / kGroupRows);
      const Pinned<CodePage> page(index_.store, region.page(run.page));
      copy_lanes(levels[at], layout.offset_of(at), &page->codes[run.offset],
                 run.first_group * kGroupRows, (run.first_group + run.groups) * kGroupRows);
    });
  }

  for_each_record(index_.store, layout, region, region.live, [&](size_t slot, Row row) {
    uint8_t* const deep = code_of(slot) + layout.first_bytes();
    if (slot >= region.column_slots()) {
      std::copy_n(row.code, layout.deep_bytes(), deep);
    } else if (slot >= region.sealed_slots) {
      expect(std::equal(deep, deep + layout.deep_bytes(), row.code),
             "A code differs from its copy on a code page.");
    }
    row.code = code_of(slot);
    row.tags = arena_.keep({row.tags, layout.tag_bytes()});
    if (!row.has_long_key()) row.key = arena_.keep(row.key_bytes());
    rows_.push_back(row);
  });
  return static_cast<const RegionInfo&>(region);
}

void RowBatch::read_keys(std::span<Row> rows, PageRef blob) {
  for (Row& row : rows) {
    if (row.key != nullptr) continue;
    index_.host.check_cancel();
    uint8_t* key = arena_.take(row.place.bytes);
    read_blob(index_.store, blob, row.place, key);
    row.key = key;
  }
}

void RowBatch::encode(std::span<Row> rows, const Sketch& sketch) {
  encode_rows(index_, sketch, rows, arena_.take(rows.size() * sketch.code_bytes()));
}

void encode_rows(const Index& index, const Sketch& sketch, std::span<Row> rows, uint8_t* codes) {
  constexpr size_t kBatchRows = 256;
  const size_t code_bytes = sketch.code_bytes();
  std::array<Bytes, kBatchRows> keys;
  for (size_t first = 0; first < rows.size(); first += kBatchRows) {
    index.host.check_cancel();
    const size_t count = std::min(kBatchRows, rows.size() - first);
    for (size_t at = 0; at < count; ++at) {
      keys[at] = rows[first + at].key_bytes();
      rows[first + at].code = codes + (first + at) * code_bytes;
    }
    sketch.encode({keys.data(), count}, codes + first * code_bytes, index.metric, index.host);
  }
}

}  // namespace metricdb
