#include "pg/planner/guards.h"

#include "pg/planner/tables.h"

extern "C" {
#include <optimizer/clauses.h>
}

namespace metricdb::pg {
namespace {

bool reads_outer_query(const PlannerInfo* root) {
  while ((root = root->parent_root) != nullptr) {
    if (root->plan_params != NIL || root->hasRecursion) return true;
  }
  return false;
}

// Such a subquery runs when its result is first read.
bool is_subquery_result(const PlannerInfo* root, const Param* parameter) {
  for (; root != nullptr && parameter->paramkind == PARAM_EXEC; root = root->parent_root) {
    for (const SubPlan* subquery : Each<SubPlan>(root->init_plans)) {
      if (list_member_int(subquery->setParam, parameter->paramid)) return true;
    }
  }
  return false;
}

bool is_hashed_subplan(Node* node) {
  auto* subplan = METRICDB_AS(SubPlan, node);
  return subplan != nullptr && subplan->useHashTable;
}

}  // namespace

// A leakproof function raises no error that depends on its arguments.
bool may_fail(const PlannerInfo* root, Node* expression) {
  return any_node(expression, [&](Node* node) {
    switch (nodeTag(node)) {
      case T_Const:
      case T_Var:
      case T_RelabelType:
      case T_List:
        return false;
      case T_Param:
        return is_subquery_result(root, castNode(Param, node));
      case T_FuncExpr:
      case T_OpExpr:
        return !get_func_leakproof(as_call(node).function);
      default:
        return true;
    }
  });
}

bool joins_may_fail(PlannerInfo* root, RelOptInfo* table) {
  table = top_parent_of(root, table);
  if (!bms_is_empty(table->lateral_referencers) || root->placeholder_list != NIL) return true;
  for (const RestrictInfo* clause : Each<RestrictInfo>(table->joininfo)) {
    if (may_fail(root, as_node(clause->clause))) return true;
  }
  for (const EquivalenceClass* equal_values : Each<EquivalenceClass>(root->eq_classes)) {
    if (bms_is_subset(equal_values->ec_relids, table->relids)) continue;
    for (const EquivalenceMember* member : Each<EquivalenceMember>(equal_values->ec_members)) {
      if (bms_overlap(member->em_relids, table->relids) && may_fail(root, as_node(member->em_expr)))
        return true;
    }
  }
  return false;
}

std::optional<List*> guards_of(const PlannerInfo* root, const RelOptInfo* table,
                               const RestrictInfo* clause, Relids outer) {
  List* guards = NIL;
  for (const RestrictInfo* other : Each<RestrictInfo>(table->joininfo)) {
    if (other->is_pushed_down != clause->is_pushed_down ||
        !bms_equal(other->required_relids, clause->required_relids) ||
        bms_overlap(other->clause_relids, table->relids)) {
      continue;
    }
    Node* guard = as_node(other->clause);
    // A path for one partition makes the server push the clause, unguarded, into the scans of the
    // others.
    if (IS_OTHER_REL(table)) return {};
    if (!bms_is_subset(other->clause_relids, outer) || has_volatile_part(root, guard) ||
        any_node(guard, is_hashed_subplan)) {
      return {};
    }
    guards = lappend(guards, guard);
  }
  return guards;
}

Node* expressions_of(const Query* query) {
  List* expressions = list_make2(query->targetList, query->jointree);
  for (const RangeTblEntry* entry : Each<RangeTblEntry>(query->rtable)) {
    expressions = lappend(expressions,
                          list_make3(entry->securityQuals, entry->functions, entry->values_lists));
  }
  return as_node(expressions);
}

// By now a subquery is a plan, which the expression does not show.
bool has_volatile_part(const PlannerInfo* root, Node* expression) {
  if (contain_volatile_functions(expression)) return true;
  if (!any_node(expression, [](Node* node) { return IsA(node, SubPlan); })) return false;
  for (const PlannerInfo* subquery : Each<PlannerInfo>(root->glob->subroots)) {
    if (subquery != nullptr && contain_volatile_functions(as_node(subquery->parse))) return true;
  }
  return false;
}

bool has_unshareable_subplan(const PlannerInfo* root, Node* expression) {
  return reads_outer_query(root) && any_node(expression, is_hashed_subplan);
}

bool has_varying_limit(const PlannerInfo* root) {
  for (; root != nullptr && root->parent_root != nullptr; root = root->parent_root) {
    if (!is_fixed_for_statement(root->parse->limitCount)) return true;
  }
  return false;
}

}  // namespace metricdb::pg
