#include "pg/planner/costs.h"

#include "pg/planner/planner.h"
#include "pg/planner/row_counts.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/plancat.h>
#include <parser/parsetree.h>
#include <utils/spccache.h>
}

namespace metricdb::pg {
namespace {

// Nanoseconds, fitted to scans of the benchmark's tables. At the default settings, a sequential
// scan of a cached table gets through one cpu_operator_cost in kOperatorTime.
constexpr double kOperatorTime = 6;
constexpr double kDetoastTime = 1200;
constexpr double kDetoastByteTime = 0.3;
constexpr double kKeyTime = 60;  // to find a key that its code has not ruled out
constexpr double kKeyByteTime = 0.3;

struct KeySize {
  double bytes;
  bool toasted;
};

// The statistics see only the pointer to a toasted value, but the index holds all of it. So a key
// counts as toasted if its share of the index is far larger than its row.
KeySize key_size(PlannerInfo* root, const MetricIndex& index) {
  constexpr double kPagesOfEmptyIndex = 8;
  constexpr double kShareOfKeysInIndex = 0.75;
  constexpr double kSmallestToastedBytes = 1000;
  const RelOptInfo* table = index.table();
  const double indexed = kShareOfKeysInIndex * BLCKSZ *
                         std::max(index.info->pages - kPagesOfEmptyIndex, 0.0) /
                         std::max(index.info->tuples, 1.0);
  const double row = double{BLCKSZ} * table->pages / std::max(table->tuples, 1.0);
  if (indexed > kSmallestToastedBytes && indexed > 2 * row) return {indexed, true};
  const auto attribute = static_cast<AttrNumber>(index.info->indexkeys[index.column]);
  const int width =
      attribute > 0 ? get_attavgwidth(planner_rt_fetch(table->relid, root)->relid, attribute) : 0;
  return {width > 0 ? width : std::min(indexed, row), false};
}

double declared_time(PlannerInfo* root, Oid function) {
  QualCost cost{0, 0};
  add_function_cost(root, function, nullptr, &cost);
  return time_of(cost.per_tuple);
}

double distance_time(PlannerInfo* root, const MetricIndex& index, KeySize key) {
  return std::max(declared_time(root, index.distance), index.traits->distance_time(key.bytes));
}

}  // namespace

Cost cost_of(double time) { return cpu_operator_cost * time / kOperatorTime; }

double time_of(Cost cost) { return cpu_operator_cost > 0 ? cost / cost_of(1) : 0; }

double distance_time(PlannerInfo* root, const MetricIndex& index) {
  return distance_time(root, index, key_size(root, index));
}

double row_distance_time(PlannerInfo* root, const MetricIndex& index) {
  const KeySize key = key_size(root, index);
  return distance_time(root, index, key) +
         (key.toasted ? kDetoastTime + kDetoastByteTime * key.bytes : 0);
}

Cost undeclared_cost(PlannerInfo* root, const MetricIndex& index, const Measure& measure) {
  const double declared = declared_time(root, as_call(measure.call).function);
  return cost_of(std::max(row_distance_time(root, index) - declared, 0.0));
}

SearchCost search_cost(PlannerInfo* root, const MetricIndex& index, double share,
                       double equal_share) {
  const KeySize key = key_size(root, index);
  const Pruning pruning = index.traits->pruning(key.bytes);
  return {.rows = std::max(index.info->tuples * share, 1.0),
          .sifted_rows = std::max(index.info->tuples * equal_share, 1.0),
          .sift_time = pruning.sift_time,
          .key_time = kKeyTime + kKeyByteTime * key.bytes + distance_time(root, index, key),
          .exponent = pruning.exponent};
}

// Rows are read in table order, so a page costs less the more of them are read, as in a bitmap
// scan.
Cost fetch_cost(PlannerInfo* root, const RelOptInfo* table, double rows, double loops) {
  double random_page = 0;
  double next_page = 0;
  get_tablespace_page_costs(table->reltablespace, &random_page, &next_page);
  const double pages = index_pages_fetched(rows * loops, table->pages, 0, root) / loops;
  const double density = std::min(pages / std::max<double>(table->pages, 1), 1.0);
  return pages * (random_page - (random_page - next_page) * std::sqrt(density)) +
         rows * (cpu_tuple_cost + table->baserestrictcost.per_tuple);
}

bool is_disabled(const Path* path) {
#if PG_VERSION_NUM >= 180000
  return path->disabled_nodes > 0;
#else
  return path->total_cost >= disable_cost;
#endif
}

void estimate_cost(PlannerInfo* root, IndexPath* path, double /*loop_count*/, Cost* startup_cost,
                   Cost* total_cost, Selectivity* selectivity, double* correlation, double* pages) {
  const MetricIndex index = describe_index(path->indexinfo);
  double filtered = 1;  // the share of rows that the filter columns leave
  double equal = 1;     // and of those, the share whose key is the one asked for
  for (const IndexClause* clause : Each<IndexClause>(path->indexclauses)) {
    auto* key = linitial_node(RestrictInfo, clause->indexquals);
    const double share = scan_selectivity(root, index.table(), key);
    if (clause->indexcol < index.column) {
      filtered *= share;
    } else if (IsA(key->clause, OpExpr)) {  // an IN on the metric's column is left to the recheck
      equal = std::min(equal, share);
    }
  }
  const SearchCost cost = search_cost(root, index, filtered, filtered);
  const double rows = cost.rows * equal;
  *selectivity = std::min(rows / std::max(index.table()->tuples, 1.0), 1.0);
  *correlation = 0;
  *pages = std::max(index.info->pages * filtered * equal, 1.0);
  *startup_cost = cost_of(cost.time_to_find(0));
  *total_cost =
      equal < 1 ? cost_of(cost.time_to_find(rows)) : *startup_cost + cost_of(kKeyTime * rows);

  // With nothing to search for, a sequential scan is always better.
  if (path->indexclauses == NIL) {
    *startup_cost += disable_cost;
    *total_cost += disable_cost;
#if PG_VERSION_NUM >= 180000
    path->path.disabled_nodes = 2;
#endif
  }
}

}  // namespace metricdb::pg
