#include "pg/planner/join_search.h"

#include "pg/planner/costs.h"
#include "pg/planner/guards.h"
#include "pg/planner/scan_path.h"
#include "pg/planner/top_rows.h"

extern "C" {
#include <catalog/pg_class.h>
#include <optimizer/clauses.h>
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
#include <optimizer/tlist.h>
#include <parser/parsetree.h>
}

namespace metricdb::pg {
namespace {

// The input whose rows a node passes on in their order, or all inputs of an Append.
List* ordered_inputs_of(Path* path) {
  switch (nodeTag(path)) {
    case T_ProjectionPath:
      return list_make1(castNode(ProjectionPath, path)->subpath);
    case T_IncrementalSortPath:
      return list_make1(castNode(IncrementalSortPath, path)->spath.subpath);
    case T_NestPath:
      return list_make1(castNode(NestPath, path)->jpath.outerjoinpath);
    case T_AppendPath:
      return castNode(AppendPath, path)->subpaths;
    case T_MergeAppendPath:
      return castNode(MergeAppendPath, path)->subpaths;
    default:
      return NIL;
  }
}

// The ordered scans from which `path` takes its order.
List* ordered_scans_under(Path* path) {
  if (spec_of(path) != nullptr) return path->pathkeys != NIL ? list_make1(path) : NIL;
  List* scans = NIL;
  for (Path* input : Each<Path>(ordered_inputs_of(path))) {
    scans = list_concat(scans, ordered_scans_under(input));
  }
  return scans;
}

// What the joins of a search spend on one row of its scan.
double join_row_time(Path* path) {
  double time = 0;
  if (auto* loop = METRICDB_AS(NestPath, path)) {
    const Path* inner = loop->jpath.innerjoinpath;
    const bool is_lookup = inner->param_info != nullptr && inner->pathtype != T_SeqScan;
    const double rows = inner->pathtype == T_SeqScan ? inner->parent->tuples : inner->rows;
    time = is_lookup ? kJoinRowTime : kTableRowTime * rows;
  }
  List* inputs = ordered_inputs_of(path);
  return time + (inputs != NIL ? join_row_time(static_cast<Path*>(linitial(inputs))) : 0);
}

// The time of the sequential scans in `path`. Unless `rows_pass`, only of those that it makes
// whatever its conditions are: a join reads its second input only if the first has rows.
double table_scan_time(Path* path, bool rows_pass) {
  List* inputs = ordered_inputs_of(path);
  if (IsA(path, HashPath) || IsA(path, MergePath) || IsA(path, NestPath)) {
    const auto* join = reinterpret_cast<JoinPath*>(path);
    inputs = IsA(path, HashPath) ? list_make2(join->innerjoinpath, join->outerjoinpath)
                                 : list_make2(join->outerjoinpath, join->innerjoinpath);
    if (!rows_pass) inputs = list_truncate(inputs, 1);
  } else if (IsA(path, SortPath)) {
    inputs = list_make1(castNode(SortPath, path)->subpath);
  } else if (IsA(path, GatherPath)) {
    inputs = list_make1(castNode(GatherPath, path)->subpath);
  } else if (IsA(path, GatherMergePath)) {
    inputs = list_make1(castNode(GatherMergePath, path)->subpath);
  } else if (path->pathtype == T_SeqScan) {
    return (kTableRowTime * path->parent->tuples + kTablePageTime * path->parent->pages) /
           (path->parallel_workers + 1);
  }
  double time = IsA(path, GatherPath) || IsA(path, GatherMergePath) ? kWorkerStartTime : 0;
  for (Path* input : Each<Path>(inputs)) time += table_scan_time(input, rows_pass);
  return time;
}

// The joins of `search`, with no output: that might fail on a row that a range would have rejected.
Path* joins_alone(PlannerInfo* root, Path* search) {
  while (IsA(search, ProjectionPath) || IsA(search, IncrementalSortPath)) {
    search = static_cast<Path*>(linitial(ordered_inputs_of(search)));
  }
  return &create_projection_path(root, search->parent, search, create_empty_pathtarget())->path;
}

// Other scans have plans or connections of their own, which cannot be made twice.
bool scans_only_tables(const PlannerInfo* root) {
  for (const RelOptInfo* table : std::span(root->simple_rel_array, root->simple_rel_array_size)) {
    if (table == nullptr) continue;
    const RangeTblEntry* entry = planner_rt_fetch(table->relid, root);
    if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_FOREIGN_TABLE ||
        entry->tablesample != nullptr) {
      return false;
    }
  }
  return true;
}

// The server would have the node read such a parameter from a row, even for its LIMIT.
bool returns_parameter(const Query* query) {
  for (const TargetEntry* column : Each<TargetEntry>(query->targetList)) {
    if (!IsA(column->expr, Const) && !contain_var_clause(as_node(column->expr))) return true;
  }
  return false;
}

bool has_constant_limit(const Query* query) {
  return IsA(query->limitCount, Const) &&
         (query->limitOffset == nullptr || IsA(query->limitOffset, Const));
}

Plan* make_plan(PlannerInfo* root, RelOptInfo* /*ordered*/, CustomPath* path, List* targets,
                List* /*clauses*/, List* plans) {
  const Query* query = root->parse;
  CustomScan* node = makeNode(CustomScan);
  node->scan.plan.targetlist = targets;
  node->flags = path->flags;
  node->custom_scan_tlist = static_cast<List*>(copyObjectImpl(targets));
  node->custom_plans = plans;
  node->custom_exprs = list_make1(query->limitCount);
  if (query->limitOffset != nullptr) {
    node->custom_exprs = lappend(node->custom_exprs, query->limitOffset);
  }
  node->custom_private = path->custom_private;
  node->methods = GetCustomScanMethods(kJoinNodeName, false);
  return &node->scan.plan;
}

const CustomPathMethods kPathMethods = {kJoinNodeName, make_plan, nullptr};

Path* join_search_path(PlannerInfo* root, RelOptInfo* ordered, Path* search, Path* sort) {
  const auto* gather = METRICDB_AS(GatherMergePath, sort);
  const JoinSpec spec{.least_sort_time = table_scan_time(sort, false),
                      .full_sort_time = table_scan_time(sort, true),
                      .join_row_time = join_row_time(search),
                      .processes = gather != nullptr ? gather->num_workers + 1 : 1};
  double search_time = 0;
  for (Path* scan : Each<Path>(ordered_scans_under(search))) {
    search_time += spec_of(scan)->first_search_time;
  }
  CustomPath* join = makeNode(CustomPath);
  Path& path = join->path;
  path = *sort;
  path.type = T_CustomPath;
  path.pathtype = T_CustomScan;
  path.parent = ordered;
  path.parallel_safe = false;
  path.startup_cost = path.total_cost = std::min(sort->total_cost, cost_of(search_time));
  join->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
  join->custom_paths = list_make3(search, sort, joins_alone(root, search));
  join->custom_private = list_make1(pack<JoinSpec>({&spec, 1}));
  join->methods = &kPathMethods;
  return &path;
}

// A sort can be read backwards, so a cursor over it can without being declared SCROLL. A Material
// node gives the same to other plans, and stores nothing unless it is asked to. It also keeps a
// LIMIT from an Incremental Sort beneath it.
Path* materialized(RelOptInfo* ordered, Path* path) {
  Path* material = &create_material_path(path->parent, path)->path;
  material->parent = ordered;
  material->pathtarget = path->pathtarget;
  material->startup_cost = path->startup_cost;
  material->total_cost = path->total_cost;
  return material;
}

bool is_single_scan(Path* path) {
  if (auto* projection = METRICDB_AS(ProjectionPath, path)) path = projection->subpath;
  return spec_of(path) != nullptr;
}

}  // namespace

bool can_search_join(PlannerInfo* root) {
  const Query* query = root->parse;
  return enable_seqscan && enable_sort && query->sortClause != NIL &&
         limit_counts_scanned_rows(root) && query->limitOption != LIMIT_OPTION_WITH_TIES &&
         query->commandType == CMD_SELECT && query->rowMarks == NIL && scans_only_tables(root) &&
         !contain_subplans(query->limitCount) && !contain_subplans(query->limitOffset) &&
         (has_constant_limit(query) || !returns_parameter(query)) &&
         !has_volatile_part(root, expressions_of(query)) &&
         !has_unshareable_subplan(root, expressions_of(query));
}

void reserve_for_join_search(const RelOptInfo* table, Path* scan) {
  const auto* cheapest = static_cast<Path*>(linitial(table->pathlist));
  scan->startup_cost = 0;
  scan->total_cost = std::max(scan->total_cost, 2 * cheapest->total_cost);
}

void finish_ordered_paths(PlannerInfo* root, const RelOptInfo* input, RelOptInfo* ordered) {
  // The list is in order of total cost.
  Path* search = nullptr;
  Path* sort = nullptr;
  for (Path* path : Each<Path>(ordered->pathlist)) {
    Path*& cheapest = ordered_scans_under(path) != NIL ? search : sort;
    if (cheapest == nullptr) cheapest = path;
  }
  if (search == nullptr) return;
  if (sort != nullptr && IS_JOIN_REL(input) && can_search_join(root)) {
    ordered->pathlist = list_make1(join_search_path(root, ordered, search, sort));
    return;
  }
  // The server plans no cursor in parallel.
  if (root->glob->parallelModeOK && !has_varying_limit(root)) return;
  for (int at = 0; at < list_length(ordered->pathlist); ++at) {
    auto* path = static_cast<Path*>(list_nth(ordered->pathlist, at));
    if (ordered_scans_under(path) == NIL || is_single_scan(path)) continue;
    lfirst(list_nth_cell(ordered->pathlist, at)) = materialized(ordered, path);
  }
}

}  // namespace metricdb::pg
