#include "pg/planner/costs.h"

#include "pg/planner/ordering.h"
#include "pg/planner/planner.h"
#include "pg/planner/row_counts.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/plancat.h>
#include <parser/parsetree.h>
}

namespace metricdb::pg {
namespace {

// Times are in nanoseconds. At the default settings, a sequential scan of a cached table gets
// through one cpu_operator_cost in about this long.
constexpr double kOperatorTime = 6;

constexpr double kDetoastTime = 1200;
constexpr double kDetoastByteTime = 0.3;
constexpr double kVectorByteTime = 0.15;
constexpr double kEditCellTime = 0.03;  // for each pair of characters

constexpr double kSearchTime = 5000;
constexpr double kSiftTime = 1.3;       // for each row that the filter columns leave
constexpr double kCandidateTime = 250;  // to find its key
constexpr double kOrderTime = 300;      // for each row of an ordered batch

constexpr double kUnknownBatchRows = 16;

Cost cost_of(double time) { return cpu_operator_cost * time / kOperatorTime; }

struct KeySize {
  double bytes;
  bool toasted;
};

// The statistics see only the pointer to a toasted value, but the index holds all of it.
KeySize key_size(PlannerInfo* root, const MetricIndex& index) {
  constexpr double kFixedPages = 8;
  constexpr double kKeysInIndex = 0.75;
  const RelOptInfo* table = index.table();
  const double indexed = kKeysInIndex * BLCKSZ * std::max(index.info->pages - kFixedPages, 0.0) /
                         std::max(index.info->tuples, 1.0);
  const double row = double{BLCKSZ} * table->pages / std::max(table->tuples, 1.0);
  if (indexed > 1000 && indexed > 2 * row) return {indexed, true};
  const auto attribute = static_cast<AttrNumber>(index.info->indexkeys[index.column]);
  const int width =
      attribute > 0 ? get_attavgwidth(planner_rt_fetch(table->relid, root)->relid, attribute) : 0;
  return {width > 0 ? width : std::min(indexed, row), false};
}

Cost declared_cost(PlannerInfo* root, Oid function) {
  QualCost cost{0, 0};
  add_function_cost(root, function, nullptr, &cost);
  return cost.per_tuple;
}

Cost distance_cost(PlannerInfo* root, const MetricIndex& index, KeySize key) {
  const Cost declared = declared_cost(root, index.distance);
  if (!index.built_in) return declared;
  const bool edits = index.info->opcintype[index.column] == TEXTOID;
  return std::max(declared,
                  cost_of(key.bytes * (edits ? kEditCellTime * key.bytes : kVectorByteTime)));
}

}  // namespace

Cost undeclared_cost(PlannerInfo* root, const MetricIndex& index, const Measure& measure) {
  const KeySize key = key_size(root, index);
  const Cost fetch = key.toasted ? cost_of(kDetoastTime + kDetoastByteTime * key.bytes) : 0;
  const Cost declared = declared_cost(root, as_call(measure.call).function);
  return fetch + std::max(distance_cost(root, index, key) - declared, 0.0);
}

void estimate_cost(PlannerInfo* root, IndexPath* path, double /*loop_count*/, Cost* startup_cost,
                   Cost* total_cost, Selectivity* selectivity, double* correlation, double* pages) {
  const MetricIndex index = describe_index(path->indexinfo);
  const double all_rows = index.info->tuples;
  double searched = 1;
  double in_ball = 1;
  for (const IndexClause* clause : Each<IndexClause>(path->indexclauses)) {
    const double share =
        scan_selectivity(root, index.table(), linitial_node(RestrictInfo, clause->indexquals));
    if (clause->indexcol < index.column) {
      searched *= share;
    } else {
      in_ball = std::min(in_ball, share);
    }
  }
  const double rows = all_rows * searched * in_ball;
  *selectivity = rows / std::max(index.table()->tuples, 1.0);
  *correlation = 0;
  *pages = std::max(index.info->pages * searched * in_ball, 1.0);

  const bool ordered = path->indexorderbys != NIL;
  const bool measures = ordered || has_range(index, path->indexclauses);
  const Cost sift = cost_of(kSearchTime + kSiftTime * all_rows * searched);
  const Cost row_cost = cost_of(kCandidateTime + (ordered ? kOrderTime : 0)) +
                        (measures ? distance_cost(root, index, key_size(root, index)) : 0);
  *startup_cost = sift;
  if (ordered) {
    const OrderedSearch& search = search_of(path);
    *startup_cost +=
        row_cost *
        std::min(rows, std::max(search.expected_rows(search.planned_results), kUnknownBatchRows));
  }
  *total_cost = *startup_cost + rows * row_cost;

  // With nothing to search for, a sequential scan is always better.
  if (path->indexclauses == NIL && !ordered) {
    *startup_cost += disable_cost;
    *total_cost += disable_cost;
#if PG_VERSION_NUM >= 180000
    path->path.disabled_nodes = 2;
#endif
  }
}

}  // namespace metricdb::pg
