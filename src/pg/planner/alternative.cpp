#include "pg/planner/alternative.h"

#include "pg/planner/costs.h"

extern "C" {
#include <access/sysattr.h>
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
#include <optimizer/tlist.h>
}

namespace metricdb::pg {
namespace {

// Null for a kind of path that cannot be a child.
Path* copy_of(Path* path) {
  if (auto* scan = METRICDB_AS(IndexPath, path)) return &keep(*scan)->path;
  if (auto* scan = METRICDB_AS(BitmapHeapPath, path)) return &keep(*scan)->path;
  if (auto* scan = METRICDB_AS(TidPath, path)) return &keep(*scan)->path;
  if (auto* scan = METRICDB_AS(TidRangePath, path)) return &keep(*scan)->path;
  return IsA(path, Path) && path->pathtype == T_SeqScan ? keep(*path) : nullptr;
}

// A scan of a metric index by its filter columns alone is never better than a search of it.
bool reads_metric_index(Path* path) {
  if (auto* bitmap = METRICDB_AS(BitmapHeapPath, path)) path = bitmap->bitmapqual;
  auto* scan = METRICDB_AS(IndexPath, path);
  return scan != nullptr && is_metric_index(scan->indexinfo);
}

Path* returning_ctids(PlannerInfo* root, Path* original, const Ordering* ordering) {
  RelOptInfo* table = original->parent;
  Path* scan = copy_of(original);
  if (scan->pathtype == T_IndexOnlyScan) scan->pathtype = T_IndexScan;
  scan->pathtarget = create_empty_pathtarget();
  add_column_to_pathtarget(
      scan->pathtarget,
      as_expr(makeVar(static_cast<int>(table->relid), SelfItemPointerAttributeNumber, TIDOID, -1,
                      InvalidOid, 0)),
      0);
  // Below a one-time filter, the server has a scan return the table's own columns and no ctid,
  // unless it knows that a system column is needed.
  if (root->hasPseudoConstantQuals) {
    Relids& needed_by = table->attr_needed[SelfItemPointerAttributeNumber - table->min_attr];
    needed_by = bms_union(needed_by, table->relids);
  }
  if (ordering == nullptr) return scan;
  for (const SortKey* key : Each<SortKey>(ordering->sort_keys)) {
    add_column_to_pathtarget(scan->pathtarget, as_expr(key->expression), 0);
  }
  return &create_sort_path(root, table, scan, ordering->pathkeys, -1)->path;
}

Path* gathered(PlannerInfo* root, Path* partial, const Ordering* ordering) {
  RelOptInfo* table = partial->parent;
  Path* scan = returning_ctids(root, partial, ordering);
  if (ordering == nullptr) {
    return &create_gather_path(root, table, scan, scan->pathtarget, nullptr, nullptr)->path;
  }
  double rows = table->rows;
  return &create_gather_merge_path(root, table, scan, scan->pathtarget, scan->pathkeys, nullptr,
                                   &rows)
              ->path;
}

}  // namespace

Baseline baseline_of(const RelOptInfo* table) {
  Baseline baseline{NIL, nullptr};
  for (Path* path : Each<Path>(table->pathlist)) {
    Path* copy = reads_metric_index(path) || is_disabled(path) ? nullptr : copy_of(path);
    if (copy != nullptr) baseline.paths = lappend(baseline.paths, copy);
  }
  for (Path* path : Each<Path>(table->partial_pathlist)) {
    if (path->pathtype == T_SeqScan) baseline.partial = copy_of(path);
  }
  return baseline;
}

AlternativePlan choose_alternative(PlannerInfo* root, const Baseline& baseline,
                                   const ParamPathInfo* parameters, const Ordering* ordering,
                                   bool may_be_wide) {
  for (Path* path : Each<Path>(baseline.paths)) {
    if (path->param_info != parameters) continue;
    if (path->pathtype != T_SeqScan) {
      return {Alternative::kIndex, returning_ctids(root, path, ordering), path->total_cost};
    }
    const Path* partial = baseline.partial;
    if (may_be_wide && partial != nullptr && parameters == nullptr &&
        partial->total_cost + parallel_setup_cost < path->total_cost) {
      return {.kind = Alternative::kParallel,
              .child = gathered(root, baseline.partial, ordering),
              .processes = partial->parallel_workers + 1};
    }
    break;
  }
  return {};
}

}  // namespace metricdb::pg
