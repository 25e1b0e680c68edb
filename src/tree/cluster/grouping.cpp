#include "tree/cluster/grouping.h"

#include <cmath>

#include "base/random.h"

namespace metricdb {
namespace {

// These were chosen, not measured.
//
// The first column is worth grouping by if a value has this many rows on average. With fewer, there
// is hardly anything to search among the rows of one value.
constexpr double kRowsPerFirstValue = 8;
// A later column divides groups that are already small, so its values have to fill most of a
// region.
constexpr double kRowsPerLaterValue = 256;
// In a small index every value is rare, so it is assumed that more rows of each will come.
constexpr uint64_t kMinRowsToChoose = 4096;
constexpr uint64_t kMinRowsToRevise = 32768;
// Inserts that stop grouping mix the values for good, so they wait for values this much rarer.
constexpr double kReluctance = 4;

// The estimate of HyperLogLog (Flajolet and others), which is within about 13% for 64 registers.
// Few values are estimated from the number of empty registers instead, as the paper advises.
double distinct_values(const TagCounts::value_type& registers) {
  constexpr double kBiasCorrection = 0.709;  // the paper's, for 64 registers
  const auto count = static_cast<double>(registers.size());
  double sum = 0;
  for (const uint8_t rank : registers) sum += std::ldexp(1, -rank);
  const double empty = static_cast<double>(std::ranges::count(registers, 0));
  const double estimate = kBiasCorrection * count * count / sum;
  return empty > 0 && estimate < 2.5 * count ? count * std::log(count / empty) : estimate;
}

// The kGroup columns. They are among the first kMaxFilterColumns.
TagColumns candidates(const Index& index) {
  TagColumns columns;
  for (size_t at = 0; at < std::min(index.tag_columns, kMaxFilterColumns); ++at) {
    columns[at] = index.tag_kinds[at] == TagKind::kGroup;
  }
  return columns;
}

void decide(const Index& index, uint64_t rows, double reluctance, Meta& meta) {
  const TagColumns columns = candidates(index);
  TagColumns ungrouped(meta.ungrouped_columns);
  double rows_needed = kRowsPerFirstValue;
  for (size_t at = 0; at < kMaxFilterColumns; ++at) {
    if (!columns[at]) continue;
    const double rows_per_value = static_cast<double>(rows) / distinct_values(meta.tag_counts[at]);
    ungrouped[at] = rows_per_value * (ungrouped[at] ? 1 : reluctance) < rows_needed;
    rows_needed = kRowsPerLaterValue;
  }
  meta.ungrouped_columns = ungrouped.to_ullong();
}

}  // namespace

TagColumns grouping_columns(const Index& index, const Meta& meta) {
  return candidates(index) & ~TagColumns(meta.ungrouped_columns);
}

// A column's estimate is of the combinations of its value with those of the columns before it.
void count_tags(const Index& index, const Row& row, TagCounts& counts) {
  const TagColumns columns = candidates(index);
  uint64_t hash = 1;
  for (size_t at = 0; at < kMaxFilterColumns; ++at) {
    if (!columns[at]) continue;
    hash = scramble(scramble(hash) ^ row.tag(at));
    uint8_t& rank = counts[at][hash % counts[at].size()];
    rank = std::max<int>(rank, std::countl_zero(hash) + 1);
  }
}

void merge_counts(const TagCounts& from, TagCounts& into) {
  for (size_t at = 0; at < from.size(); ++at) {
    std::ranges::transform(from[at], into[at], into[at].begin(), std::ranges::max);
  }
}

void choose_grouping(const Index& index, uint64_t rows, Meta& meta) {
  if (rows >= kMinRowsToChoose) decide(index, rows, 1, meta);
}

void revise_grouping(const Index& index, uint64_t rows, Meta& meta) {
  if (rows >= kMinRowsToRevise) decide(index, rows, kReluctance, meta);
}

TagGaps tag_gaps(const TagRanges& a, const TagRanges& b, TagColumns columns) {
  TagGaps gaps{};
  for (size_t at = 0; at < gaps.size(); ++at) {
    const Tag low = std::max(a[at].low, b[at].low);
    const Tag high = std::min(a[at].high, b[at].high);
    if (columns[at] && low > high) gaps[at] = low - high;
  }
  return gaps;
}

}  // namespace metricdb
