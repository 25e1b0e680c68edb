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

// The array beneath a cast that changes none of its elements, as from varchar[] to text[].
Node* without_element_relabeling(Node* array) {
  auto* cast = METRICDB_AS(ArrayCoerceExpr, array);
  const bool relabels =
      cast != nullptr && IsA(without_relabeling(as_node(cast->elemexpr)), CaseTestExpr);
  return relabels ? as_node(cast->arg) : array;
}

// The strategy of an operator of the type's B-tree family, or InvalidStrategy.
uint16 comparison_strategy(const FilterColumn& column, Oid op) {
  switch (get_op_opfamily_strategy(op, column.type_cache()->btree_opf)) {
    case BTLessStrategyNumber:
      return kLessStrategy;
    case BTLessEqualStrategyNumber:
      return kLessOrEqualStrategy;
    case BTEqualStrategyNumber:
      return kEqualStrategy;
    case BTGreaterEqualStrategyNumber:
      return kGreaterOrEqualStrategy;
    case BTGreaterStrategyNumber:
      return kGreaterStrategy;
    default:
      return InvalidStrategy;
  }
}

uint16 array_strategy(Oid op) {
  if (op == ARRAY_EQ_OP) return kEqualStrategy;
  if (op == OID_ARRAY_CONTAINS_OP) return kContainsStrategy;
  if (op == OID_ARRAY_OVERLAP_OP) return kOverlapsStrategy;
  return InvalidStrategy;
}

// Matches clauses with one filter column.
class ColumnMatcher {
 public:
  ColumnMatcher(PlannerInfo* root, const MetricIndex& index, int position)
      : root_(root),
        index_(index),
        position_(position),
        column_(exprType(index.key(position)), index.info->indexcollations[position]) {}

  std::optional<Filter> match(Node* clause) const {
    if (column_.mapping() == Mapping::kNone) return {};
    if (auto* op = METRICDB_AS(OpExpr, clause)) {
      if (const auto filter = match_operator(*op)) return filter;
    }
    if (auto* any = METRICDB_AS(ScalarArrayOpExpr, clause); any != nullptr && any->useOr) {
      if (const auto filter = match_any(*any)) return filter;
    }
    if (auto* test = METRICDB_AS(NullTest, clause);
        test != nullptr && !test->argisrow && is_column(as_node(test->arg))) {
      const int flags = test->nulltesttype == IS_NULL ? SK_SEARCHNULL : SK_SEARCHNOTNULL;
      return Filter{nullptr,    position_,  InvalidStrategy, flags,
                    InvalidOid, InvalidOid, nullptr,         true};
    }
    return match_boolean(clause);
  }

 private:
  bool is_column(Node* operand) const {
    return match_index_to_operand(operand, position_, index_.info);
  }

  bool has_column_on(const List* operands, int side) const {
    return list_length(operands) == 2 && is_column(argument(operands, side)) &&
           is_fixed_for_scan(root_, index_.table(), argument(operands, 1 - side));
  }

  std::optional<Filter> filter(uint16 strategy, Oid type, Oid collation, Node* value,
                               int flags = 0) const {
    if (strategy == InvalidStrategy) return {};
    const Precision precision = precision_of(column_, strategy, type, collation);
    if (precision == Precision::kNone) return {};
    return Filter{nullptr, position_, strategy, flags,
                  type,    collation, value,    precision == Precision::kExact};
  }

  // `column op value`, for an operator of the B-tree family.
  std::optional<Filter> comparison(Oid op, Oid collation, Node* value, int flags = 0) const {
    const uint16 strategy = comparison_strategy(column_, op);
    if (column_.is_array() || strategy == InvalidStrategy) return {};
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    op_input_types(op, &left, &right);
    return left == column_.type() ? filter(strategy, right, collation, value, flags) : std::nullopt;
  }

  std::optional<Filter> match_operator(const OpExpr& call) const {
    for (const int side : {0, 1}) {
      if (!has_column_on(call.args, side)) continue;
      const Oid op = side == 0 ? call.opno : get_commutator(call.opno);
      Node* value = argument(call.args, 1 - side);
      if (!column_.is_array()) return comparison(op, call.inputcollid, value);
      return filter(array_strategy(op), column_.type(), call.inputcollid, value);
    }
    return {};
  }

  // `column op ANY (values)`, or `label = ANY (column)`.
  std::optional<Filter> match_any(const ScalarArrayOpExpr& any) const {
    if (has_column_on(any.args, 0)) {
      return comparison(any.opno, any.inputcollid, argument(any.args, 1), SK_SEARCHARRAY);
    }
    if (!column_.is_array() || comparison_strategy(column_, any.opno) != kEqualStrategy) return {};
    List* operands =
        list_make2(argument(any.args, 0), without_element_relabeling(argument(any.args, 1)));
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    op_input_types(any.opno, &left, &right);
    if (!has_column_on(operands, 1) || right != column_.type()) return {};
    return filter(kHasLabelStrategy, left, any.inputcollid, argument(operands, 0));
  }

  // The planner has turned `flag = true` into `flag`. This turns it back.
  std::optional<Filter> match_boolean(Node* clause) const {
    bool wanted = true;
    if (is_notclause(clause)) {
      wanted = false;
      clause = as_node(get_notclausearg(clause));
    } else if (auto* test = METRICDB_AS(BooleanTest, clause)) {
      if (test->booltesttype != IS_TRUE && test->booltesttype != IS_FALSE) return {};
      wanted = test->booltesttype == IS_TRUE;
      clause = as_node(test->arg);
    }
    if (!is_column(clause)) return {};
    return comparison(BooleanEqualOperator, InvalidOid, makeBoolConst(wanted, false));
  }

  PlannerInfo* root_;
  const MetricIndex& index_;
  int position_;
  FilterColumn column_;
};

struct IndexColumn {
  IndexOptInfo* index;
  int position;
};

bool is_filter_column(PlannerInfo* /*root*/, RelOptInfo* /*table*/, EquivalenceClass* /*values*/,
                      EquivalenceMember* member, void* wanted) {
  const auto* column = static_cast<IndexColumn*>(wanted);
  return match_index_to_operand(as_node(member->em_expr), column->position, column->index);
}

}  // namespace

std::optional<Filter> match_filter(PlannerInfo* root, const MetricIndex& index,
                                   RestrictInfo* clause) {
  if (clause->pseudoconstant || !restriction_is_securely_promotable(clause, index.table())) {
    return {};
  }
  for (int column = 0; column < index.column; ++column) {
    if (auto filter = ColumnMatcher(root, index, column).match(as_node(clause->clause))) {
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
    IndexColumn column{index.info, position};
    clauses = list_concat(
        clauses, generate_implied_equalities_for_column(root, table, is_filter_column, &column,
                                                        table->lateral_referencers));
  }
  return clauses;
}

}  // namespace metricdb::pg
