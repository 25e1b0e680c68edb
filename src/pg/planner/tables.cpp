#include "pg/planner/tables.h"

extern "C" {
#include <optimizer/appendinfo.h>
#include <optimizer/pathnode.h>
#include <parser/parsetree.h>
#include <utils/acl.h>
#include <utils/rls.h>
}

namespace metricdb::pg {

RelOptInfo* parent_of(PlannerInfo* root, const RelOptInfo* table) {
  const AppendRelInfo* link =
      root->append_rel_array != nullptr ? root->append_rel_array[table->relid] : nullptr;
  return link != nullptr ? find_base_rel(root, static_cast<int>(link->parent_relid)) : nullptr;
}

RelOptInfo* top_parent_of(PlannerInfo* root, RelOptInfo* table) {
  while (RelOptInfo* parent = parent_of(root, table)) table = parent;
  return table;
}

List* with_parents(PlannerInfo* root, const RelOptInfo* table, RestrictInfo* clause) {
  const RelOptInfo* parent = parent_of(root, table);
  if (parent != nullptr && list_length(parent->joininfo) == list_length(table->joininfo)) {
    // The copies are in the same order.
    for (int i = 0; i < list_length(table->joininfo); ++i) {
      if (list_nth(table->joininfo, i) != clause) continue;
      return lappend(with_parents(root, parent, list_nth_node(RestrictInfo, parent->joininfo, i)),
                     clause);
    }
  }
  return list_make1(clause);
}

bool is_joined(PlannerInfo* root, const RelOptInfo* table) {
  return !bms_is_empty(other_tables(root, table));
}

Relids other_tables(PlannerInfo* root, const RelOptInfo* table) {
  return bms_difference(root->all_baserels,
                        IS_OTHER_REL(table) ? table->top_parent_relids : table->relids);
}

double rows_of(PlannerInfo* root, Relids tables) {
  double rows = 1;
  for (int id = -1; (id = bms_next_member(tables, id)) >= 0;) rows *= find_base_rel(root, id)->rows;
  return rows;
}

Node* in_terms_of(PlannerInfo* root, RelOptInfo* table, Node* expression) {
  if (!IS_OTHER_REL(table)) return expression;
#if PG_VERSION_NUM >= 160000
  return adjust_appendrel_attrs_multilevel(root, expression, table, table->top_parent);
#else
  return adjust_appendrel_attrs_multilevel(root, expression, table->relids,
                                           table->top_parent_relids);
#endif
}

bool hides_rows(PlannerInfo* root, const RelOptInfo* table) {
  for (; table != nullptr; table = parent_of(root, table)) {
    if (planner_rt_fetch(table->relid, root)->securityQuals != NIL) return true;
  }
  return false;
}

bool may_read_all_rows(PlannerInfo* root, const RelOptInfo* table, AttrNumber attribute) {
  if (hides_rows(root, table)) return false;
  const Oid user = GetUserId();
  const char* column =
      attribute > 0 ? get_attname(planner_rt_fetch(table->relid, root)->relid, attribute, true)
                    : nullptr;
  // Reading a partition takes a privilege on it or on a parent through which the query names it.
  for (; table != nullptr; table = parent_of(root, table)) {
    const RangeTblEntry* entry = planner_rt_fetch(table->relid, root);
    if (entry->rtekind != RTE_RELATION) break;
    const bool granted =
        pg_class_aclcheck(entry->relid, user, ACL_SELECT) == ACLCHECK_OK ||
        (column != nullptr && pg_attribute_aclcheck(entry->relid, get_attnum(entry->relid, column),
                                                    user, ACL_SELECT) == ACLCHECK_OK);
    // A view's owner may bypass policies that bind its user.
    if (granted && check_enable_rls(entry->relid, InvalidOid, true) != RLS_ENABLED) return true;
  }
  return false;
}

}  // namespace metricdb::pg
