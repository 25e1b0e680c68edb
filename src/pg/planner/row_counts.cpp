#include "pg/planner/row_counts.h"

#include "pg/planner/selectivity.h"
#include "pg/planner/tables.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
#include <utils/selfuncs.h>
}

namespace metricdb::pg {
namespace {

// For a semi or anti join, selectivity is the share of outer rows that have a match.
Selectivity outer_join_selectivity(PlannerInfo* root, const RestrictInfo* clause, double share) {
  for (const SpecialJoinInfo* join : Each<SpecialJoinInfo>(root->join_info_list)) {
    int inner = 0;
    if ((join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI) &&
        bms_overlap(join->syn_lefthand, clause->clause_relids) &&
        bms_get_singleton_member(bms_intersect(join->syn_righthand, clause->clause_relids),
                                 &inner)) {
      return 1 - std::exp(-share * find_base_rel(root, inner)->rows);
    }
  }
  return share;
}

void set_selectivity(PlannerInfo* root, const RelOptInfo* table, RestrictInfo* own, double share) {
  for (RestrictInfo* clause : Each<RestrictInfo>(with_parents(root, table, own))) {
    clause->norm_selec = share;
    clause->outer_selec = outer_join_selectivity(root, clause, share);
  }
}

bool is_lower_end_of_interval(const Range& range, List* ranges) {
  for (const Range* other : Each<Range>(ranges)) {
    if (!has_radius(range.comparison) && has_radius(other->comparison) &&
        equal(other->expression, range.expression)) {
      return bms_membership(range.clause->clause_relids) == BMS_SINGLETON;
    }
  }
  return false;
}

void scale_rows(List* paths, double factor, const ParamPathInfo* parameters) {
  for (Path* path : Each<Path>(paths)) {
    if (path->param_info == parameters) path->rows = clamp_row_est(path->rows * factor);
  }
}

}  // namespace

void estimate_ranges(PlannerInfo* root, const MetricIndex& index, List* ranges, bool may_sample) {
  for (Range* range : Each<Range>(ranges)) {
    const auto shares = estimate_range(root, index, *range, may_sample);
    if (!shares) continue;
    range->in_radius = shares->in_radius;
    double kept = shares->kept;
    // The server combines the ends of an interval, and adds its guess at the NULLs to the result.
    if (is_lower_end_of_interval(*range, ranges)) {
      kept -= std::min(kept, nulltestsel(root, IS_NULL, range->expression, 0, JOIN_INNER, nullptr));
    }
    set_selectivity(root, index.table(), range->clause, kept);
  }
}

void correct_rows(PlannerInfo* root, RelOptInfo* table) {
  const double guess = table->rows;
  table->rows = clamp_row_est(table->tuples * clauselist_selectivity(root, table->baserestrictinfo,
                                                                     0, JOIN_INNER, nullptr));
  scale_rows(table->pathlist, table->rows / guess, nullptr);
  scale_rows(table->partial_pathlist, table->rows / guess, nullptr);
  for (const ParamPathInfo* parameters : Each<ParamPathInfo>(table->ppilist)) {
    correct_parameterized_rows(root, table, parameters->ppi_req_outer);
  }
  for (RelOptInfo* parent = table; (parent = parent_of(root, parent)) != nullptr;) {
    parent->rows = clamp_row_est(parent->rows + table->rows - guess);
  }
}

void correct_union_rows(PlannerInfo* root, RelOptInfo* table, RestrictInfo* clause) {
  set_selectivity(root, table, clause,
                  clause_selectivity(root, as_node(clause->orclause), 0, JOIN_INNER, nullptr));
  correct_rows(root, table);
}

void correct_parameterized_rows(PlannerInfo* root, RelOptInfo* table, Relids outer) {
  ParamPathInfo* parameters = get_baserel_parampathinfo(root, table, outer);
  if (parameters == nullptr) return;
  double rows = table->rows;
  for (RestrictInfo* clause : Each<RestrictInfo>(parameters->ppi_clauses)) {
    rows *= scan_selectivity(root, table, clause);
  }
  scale_rows(table->pathlist, clamp_row_est(rows) / parameters->ppi_rows, parameters);
  parameters->ppi_rows = clamp_row_est(rows);
}

// The server uses no cached selectivity for a join clause within a scan. At this stage of planning,
// such a clause has one only if it is a range.
Selectivity scan_selectivity(PlannerInfo* root, const RelOptInfo* table, RestrictInfo* clause) {
  if (clause->norm_selec >= 0) return std::min(clause->norm_selec, 1.0);
  return clause_selectivity(root, as_node(clause), static_cast<int>(table->relid), JOIN_INNER,
                            nullptr);
}

}  // namespace metricdb::pg
