#include "pg/planner/costs.h"

#include "pg/planner/index_sample.h"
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
constexpr double kKeyTime = 60;  // to find a key that the codes have not ruled out
constexpr double kKeyByteTime = 0.3;
constexpr double kOrderTime = 250;  // for each row of an ordered batch

constexpr double kUnknownBatchRows = 16;

// How well a kind of index prunes, fitted to the benchmark's sets.
struct Pruning {
  double sift_time;  // for each row that the filter columns leave
  double exponent;   // to return a share s of the rows, it measures a share s ^ exponent
};
constexpr Pruning kVectorPruning{2, 0.85};
constexpr Pruning kSignaturePruning{0.6, 0.6};
constexpr Pruning kLongTextPruning{10, 0.3};
constexpr Pruning kUserPruning{5, 0.5};
constexpr double kShortKeyBytes = 64;
// Vectors' codes are read further the more alike their distances are, at worst to the end.
constexpr double kSiftTimePerDimension = 0.08;
constexpr double kMostSiftByteTime = 0.025;

// From here on, filtering first may be the better plan.
constexpr double kContestedRowsPerResult = 4;
// The server overrates that plan on cached data, and it cannot go badly wrong as a search can.
constexpr double kContestedPremium = 2;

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

bool edits_text(const MetricIndex& index) { return index.info->opcintype[index.column] == TEXTOID; }

// The other built-in distances count edits or bits, or compare sets.
bool measures_vectors(const MetricIndex& index) {
  const std::string_view name = get_func_name(index.distance);
  return !edits_text(index) && name.find("hamming") == std::string_view::npos &&
         name.find("jaccard") == std::string_view::npos;
}

Cost distance_cost(PlannerInfo* root, const MetricIndex& index, KeySize key) {
  const Cost declared = declared_cost(root, index.distance);
  if (!index.built_in) return declared;
  const double byte_time = edits_text(index) ? kEditCellTime * key.bytes : kVectorByteTime;
  return std::max(declared, cost_of(key.bytes * byte_time));
}

// Only a contested search is worth taking a sample for.
Pruning pruning_of(PlannerInfo* root, const MetricIndex& index, KeySize key, bool contested) {
  if (!index.built_in) return kUserPruning;
  if (edits_text(index) && key.bytes > kShortKeyBytes) return kLongTextPruning;
  if (!measures_vectors(index)) return kSignaturePruning;
  Pruning pruning = kVectorPruning;
  if (const auto dimension = contested ? intrinsic_dimension(root, index) : std::nullopt) {
    const double time = std::min(kSiftTimePerDimension * *dimension, kMostSiftByteTime * key.bytes);
    pruning.sift_time = std::max(pruning.sift_time, time);
  }
  return pruning;
}

// The shares of an index's rows that a scan's clauses leave.
struct Shares {
  double searched = 1;  // by the filter columns
  double in_ball = 1;   // of those, by the radius
  bool has_radius = false;
};

Shares shares_of(PlannerInfo* root, const MetricIndex& index, List* clauses) {
  Shares shares;
  for (const IndexClause* clause : Each<IndexClause>(clauses)) {
    auto* key = linitial_node(RestrictInfo, clause->indexquals);
    const double share = scan_selectivity(root, index.table(), key);
    if (clause->indexcol < index.column) {
      shares.searched *= share;
    } else if (IsA(key->clause, OpExpr)) {  // an IN on the metric's column is left to the recheck
      shares.in_ball = std::min(shares.in_ball, share);
      shares.has_radius = true;
    }
  }
  return shares;
}

}  // namespace

double distance_time(PlannerInfo* root, const MetricIndex& index) {
  return distance_cost(root, index, key_size(root, index)) / std::max(cost_of(1), 1e-12);
}

Cost undeclared_cost(PlannerInfo* root, const MetricIndex& index, const Measure& measure) {
  const KeySize key = key_size(root, index);
  const Cost fetch = key.toasted ? cost_of(kDetoastTime + kDetoastByteTime * key.bytes) : 0;
  const Cost declared = declared_cost(root, as_call(measure.call).function);
  return fetch + std::max(distance_cost(root, index, key) - declared, 0.0);
}

void estimate_cost(PlannerInfo* root, IndexPath* path, double /*loop_count*/, Cost* startup_cost,
                   Cost* total_cost, Selectivity* selectivity, double* correlation, double* pages) {
  const MetricIndex index = describe_index(path->indexinfo);
  const Shares shares = shares_of(root, index, path->indexclauses);
  const double searched = std::max(index.info->tuples * shares.searched, 1.0);
  const double returned = searched * shares.in_ball;
  *selectivity = std::min(returned / std::max(index.table()->tuples, 1.0), 1.0);
  *correlation = 0;
  *pages = std::max(index.info->pages * shares.searched * shares.in_ball, 1.0);

  const bool ordered = path->indexorderbys != NIL;
  const KeySize key = key_size(root, index);
  const bool contested = ordered && search_of(path).filtered &&
                         search_of(path).rows_per_result >= kContestedRowsPerResult;
  const Pruning pruning = pruning_of(root, index, key, contested);
  Cost key_cost = cost_of(kKeyTime);
  if (ordered || shares.has_radius) {
    key_cost += cost_of(kKeyByteTime * key.bytes) + distance_cost(root, index, key);
  }
  const auto cost_to_find = [&](double rows) {
    return cost_of(kSearchTime + pruning.sift_time * searched + (ordered ? kOrderTime * rows : 0)) +
           key_cost * searched * std::pow(rows / searched, pruning.exponent);
  };

  double first_batch = 0;
  if (ordered) {
    const OrderedSearch& search = search_of(path);
    const double expected = search.expected_rows(search.planned_results);
    first_batch = std::min(expected > 0 ? expected : kUnknownBatchRows, returned);
  }
  *startup_cost = cost_to_find(first_batch) * (contested ? kContestedPremium : 1);
  *total_cost = *startup_cost + cost_to_find(returned) - cost_to_find(first_batch);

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
