#include "pg/planner/ranges.h"

#include "pg/planner/numbers.h"

namespace metricdb::pg {
namespace {

// (a, b) > (x, y) implies a >= x. Returns a > x, or null if `clause` compares no rows.
Node* first_columns_of(Node* clause) {
  auto* rows = METRICDB_AS(RowCompareExpr, clause);
  if (rows == nullptr) return nullptr;
  return as_node(make_opclause(linitial_oid(rows->opnos), BOOLOID, false,
                               as_expr(linitial(rows->largs)), as_expr(linitial(rows->rargs)),
                               InvalidOid, InvalidOid));
}

Comparison or_equal(Comparison comparison) {
  if (comparison == Comparison::kBelow) return Comparison::kAtMost;
  return comparison == Comparison::kAbove ? Comparison::kAtLeast : comparison;
}

}  // namespace

std::optional<Range> match_range(PlannerInfo* root, const MetricIndex& index,
                                 RestrictInfo* clause) {
  if (clause->pseudoconstant) return {};
  Node* implied = first_columns_of(as_node(clause->clause));
  Node* condition = implied != nullptr ? implied : as_node(clause->clause);
  auto written = read_comparison(condition);
  if (!written) return {};
  if (implied != nullptr) written = or_equal(*written);

  const List* operands = castNode(OpExpr, condition)->args;
  for (const int side : {0, 1}) {
    Node* expression = argument(operands, side);
    Node* bound = argument(operands, 1 - side);
    const auto measure = match_measure(root, index, expression);
    if (!measure || !is_fixed_for_scan(root, index.table(), bound)) continue;
    const bool as_written = (side == 0) == measure->score.rises();
    return Range{clause, expression,        *measure, as_written ? *written : mirrored(*written),
                 bound,  implied == nullptr};
  }
  return {};
}

// A capped distance is the true one only up to its cap.
bool index_agrees_with(const Range& range) {
  const Measure& measure = range.measure;
  if (measure.cap == nullptr) return true;
  if (!has_radius(range.comparison)) return false;
  if (measure.score.is_distance() && equal(measure.cap, range.bound)) return true;
  const auto cap = constant_number(measure.cap);
  const auto bound = constant_number(range.bound);
  return cap && bound && measure.score.radius(range.comparison, *bound).value <= cap->value;
}

}  // namespace metricdb::pg
