#include "pg/am/filter_keys.h"

// The core's headers come first.
#include "pg/planner/distance.h"
#include "pg/planner/filters.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
}

namespace metricdb::pg {
namespace {

// `column op value`. The index compares bytes, as every deterministic collation does.
std::optional<Filter> comparison(const MetricIndex& index, int column, Oid op, Oid collation,
                                 Node* value, int flags) {
  const Oid family = index.info->opfamily[column];
  if (get_op_opfamily_strategy(op, family) != kEqualStrategy ||
      (OidIsValid(collation) && !get_collation_isdeterministic(collation))) {
    return {};
  }
  Oid column_type = InvalidOid;
  Oid value_type = InvalidOid;
  op_input_types(op, &column_type, &value_type);
  return Filter{nullptr, column, kEqualStrategy, flags, value_type, collation, value, true};
}

// The planner has turned `flag = true` into `flag`. This turns it back.
std::optional<Filter> boolean_test(const MetricIndex& index, int column, Node* clause) {
  bool wanted = true;
  if (is_notclause(clause)) {
    wanted = false;
    clause = as_node(get_notclausearg(clause));
  } else if (auto* test = METRICDB_AS(BooleanTest, clause)) {
    if (test->booltesttype != IS_TRUE && test->booltesttype != IS_FALSE) return {};
    wanted = test->booltesttype == IS_TRUE;
    clause = as_node(test->arg);
  }
  if (!match_index_to_operand(clause, column, index.info)) return {};
  return comparison(index, column, BooleanEqualOperator, InvalidOid, makeBoolConst(wanted, false),
                    0);
}

std::optional<Filter> match_column(PlannerInfo* root, const MetricIndex& index, int column,
                                   Node* clause) {
  const auto has_column_on = [&](const List* operands, int side) {
    return list_length(operands) == 2 &&
           match_index_to_operand(argument(operands, side), column, index.info) &&
           is_fixed_for_scan(root, index.table(), argument(operands, 1 - side));
  };
  if (auto* op = METRICDB_AS(OpExpr, clause)) {
    for (const int side : {0, 1}) {
      if (!has_column_on(op->args, side)) continue;
      return comparison(index, column, side == 0 ? op->opno : get_commutator(op->opno),
                        op->inputcollid, argument(op->args, 1 - side), 0);
    }
  }
  if (auto* in = METRICDB_AS(ScalarArrayOpExpr, clause);
      in != nullptr && in->useOr && has_column_on(in->args, 0)) {
    return comparison(index, column, in->opno, in->inputcollid, argument(in->args, 1),
                      SK_SEARCHARRAY);
  }
  return boolean_test(index, column, clause);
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

std::optional<Filter> match_filter(PlannerInfo* root, const MetricIndex& index,
                                   RestrictInfo* clause) {
  if (clause->pseudoconstant || !restriction_is_securely_promotable(clause, index.table())) {
    return {};
  }
  for (int column = 0; column < index.column; ++column) {
    if (auto filter = match_column(root, index, column, as_node(clause->clause))) {
      filter->clause = clause;
      return filter;
    }
  }
  return {};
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

}  // namespace metricdb::pg
