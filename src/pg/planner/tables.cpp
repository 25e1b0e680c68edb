#include "pg/planner/tables.h"

extern "C" {
#include <access/table.h>
#include <optimizer/pathnode.h>
#include <parser/parsetree.h>
#include <utils/acl.h>
#include <utils/rel.h>
#include <utils/rls.h>
}

namespace metricdb::pg {

RelOptInfo* parent_of(PlannerInfo* root, const RelOptInfo* table) {
  const AppendRelInfo* link =
      root->append_rel_array != nullptr ? root->append_rel_array[table->relid] : nullptr;
  return link != nullptr ? find_base_rel(root, static_cast<int>(link->parent_relid)) : nullptr;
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
  return !bms_equal(root->all_baserels,
                    IS_OTHER_REL(table) ? table->top_parent_relids : table->relids);
}

bool is_declared_not_null([[maybe_unused]] PlannerInfo* root, const RelOptInfo* table,
                          AttrNumber attribute) {
#if PG_VERSION_NUM >= 170000
  return bms_is_member(attribute, table->notnullattnums);
#else
  Relation relation = table_open(planner_rt_fetch(table->relid, root)->relid, NoLock);
  const bool not_null = TupleDescAttr(RelationGetDescr(relation), attribute - 1)->attnotnull;
  table_close(relation, NoLock);
  return not_null;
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
