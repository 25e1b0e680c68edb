#include "pg/planner/conditions.h"

#include "pg/planner/numbers.h"
#include "pg/planner/planner.h"
#include "pg/planner/search.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
}

namespace metricdb::pg {
namespace {

// A capped distance is the true one only up to its cap, so the radius must not pass that.
bool stays_within_cap(const Range& range) {
  const Measure& measure = range.measure;
  if (measure.cap == nullptr) return true;
  if (measure.score.is_distance() && equal(measure.cap, range.bound)) return true;
  const auto cap = constant_number(measure.cap);
  const auto bound = constant_number(range.bound);
  return cap && bound && measure.score.ball(range.comparison, *bound).radius <= cap->value;
}

IndexClause* make_clause(RestrictInfo* original, RestrictInfo* key, int column, bool lossy) {
  IndexClause* clause = makeNode(IndexClause);
  clause->rinfo = original;
  clause->indexquals = list_make1(key);
  clause->lossy = lossy;
  clause->indexcol = static_cast<AttrNumber>(column);
  return clause;
}

// The index compares bytes, as every deterministic collation does.
bool is_equality(const MetricIndex& index, int column, Oid op, Oid collation) {
  return get_op_opfamily_strategy(op, index.info->opfamily[column]) == kEqualStrategy &&
         (!OidIsValid(collation) || get_collation_isdeterministic(collation));
}

// The planner has turned `flag = true` into `flag`. This turns it back.
Expr* boolean_test_as_equality(const MetricIndex& index, int column, Node* clause) {
  bool wanted = true;
  if (is_notclause(clause)) {
    wanted = false;
    clause = as_node(get_notclausearg(clause));
  } else if (auto* test = METRICDB_AS(BooleanTest, clause)) {
    if (test->booltesttype != IS_TRUE && test->booltesttype != IS_FALSE) return nullptr;
    wanted = test->booltesttype == IS_TRUE;
    clause = as_node(test->arg);
  }
  if (!match_index_to_operand(clause, column, index.info) ||
      !is_equality(index, column, BooleanEqualOperator, InvalidOid)) {
    return nullptr;
  }
  return make_opclause(BooleanEqualOperator, BOOLOID, false, as_expr(clause),
                       as_expr(makeBoolConst(wanted, false)), InvalidOid, InvalidOid);
}

// The clause as `column = value` or `column = ANY (values)`, or null.
RestrictInfo* filter_key(PlannerInfo* root, const MetricIndex& index, int column,
                         RestrictInfo* clause) {
  const auto compares_column = [&](Oid op, Oid collation, const List* operands, int side) {
    return list_length(operands) == 2 &&
           match_index_to_operand(argument(operands, side), column, index.info) &&
           is_equality(index, column, side == 0 ? op : get_commutator(op), collation) &&
           is_fixed_for_scan(root, index.table(), argument(operands, 1 - side));
  };
  if (auto* op = METRICDB_AS(OpExpr, clause->clause)) {
    if (compares_column(op->opno, op->inputcollid, op->args, 0)) return clause;
    if (compares_column(op->opno, op->inputcollid, op->args, 1)) {
      return commute_restrictinfo(clause, get_commutator(op->opno));
    }
  }
  if (auto* in = METRICDB_AS(ScalarArrayOpExpr, clause->clause)) {
    if (in->useOr && compares_column(in->opno, in->inputcollid, in->args, 0)) return clause;
  }
  Expr* equality = boolean_test_as_equality(index, column, as_node(clause->clause));
  return equality != nullptr ? make_simple_restrictinfo(root, equality) : nullptr;
}

struct FilterColumn {
  IndexOptInfo* index;
  int position;
};

bool is_filter_column(PlannerInfo* /*root*/, RelOptInfo* /*table*/, EquivalenceClass* /*values*/,
                      EquivalenceMember* member, void* wanted) {
  const auto* column = static_cast<FilterColumn*>(wanted);
  return match_index_to_operand(as_node(member->em_expr), column->position, column->index);
}

}  // namespace

std::optional<Range> match_range(PlannerInfo* root, const MetricIndex& index,
                                 RestrictInfo* clause) {
  if (clause->pseudoconstant) return {};
  const auto written = read_comparison(as_node(clause->clause));
  if (!written) return {};
  const List* operands = castNode(OpExpr, clause->clause)->args;
  for (const int side : {0, 1}) {
    Node* expression = argument(operands, side);
    Node* bound = argument(operands, 1 - side);
    const auto measure = match_measure(root, index, expression);
    if (!measure || !is_fixed_for_scan(root, index.table(), bound)) continue;
    const bool as_written = (side == 0) == measure->score.rises();
    return Range{clause, expression, *measure, as_written ? *written : mirrored(*written), bound};
  }
  return {};
}

bool can_search(const MetricIndex& index, const Range& range) {
  return has_radius(range.comparison) && stays_within_cap(range) &&
         (restriction_is_securely_promotable(range.clause, index.table()) ||
          may_measure_hidden_rows(index));
}

IndexClause* make_range_clause(PlannerInfo* root, const MetricIndex& index, const Range& range) {
  Expr* search = make_range_key(index, range.measure, range.comparison, range.bound);
  RestrictInfo* key = make_simple_restrictinfo(root, search);
  key->norm_selec = range.in_ball;
  return make_clause(range.clause, key, index.column, true);
}

bool has_range(const MetricIndex& index, List* clauses) {
  return clauses != NIL && llast_node(IndexClause, clauses)->indexcol == index.column;
}

IndexClause* match_filter(PlannerInfo* root, const MetricIndex& index, RestrictInfo* clause) {
  if (clause->pseudoconstant || !restriction_is_securely_promotable(clause, index.table())) {
    return nullptr;
  }
  for (int column = 0; column < index.column; ++column) {
    if (RestrictInfo* key = filter_key(root, index, column, clause)) {
      return make_clause(clause, key, column, false);
    }
  }
  return nullptr;
}

List* movable_join_clauses(PlannerInfo* root, const MetricIndex& index) {
  RelOptInfo* table = index.table();
  List* clauses = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo>(table->joininfo)) {
    if (join_clause_is_movable_to(clause, table)) clauses = lappend(clauses, clause);
  }
  for (int position = 0; table->has_eclass_joins && position < index.column; ++position) {
    FilterColumn column{index.info, position};
    clauses = list_concat(
        clauses, generate_implied_equalities_for_column(root, table, is_filter_column, &column,
                                                        table->lateral_referencers));
  }
  return clauses;
}

// A built-in class raises no error that depends on a stored key, and runs nobody else's code.
bool may_measure_hidden_rows(const MetricIndex& index) {
  return index.built_in || get_func_leakproof(index.distance);
}

}  // namespace metricdb::pg
