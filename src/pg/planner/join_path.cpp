#include "pg/planner/join_path.h"

#include "pg/planner/costs.h"
#include "pg/planner/plan_cache.h"
#include "pg/planner/scan_path.h"

extern "C" {
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
}

namespace metricdb::pg {
namespace {

// Beyond this, a hash join does better, and even a sample of the joins takes noticeable time.
constexpr double kMaxJoinRowTime = 20 * kJoinRowTime;

// The inputs of a path, the one that it reads first at the front.
List* inputs_of(Path* path) {
  switch (nodeTag(path)) {
    case T_HashPath:
      return list_make2(castNode(HashPath, path)->jpath.innerjoinpath,
                        castNode(HashPath, path)->jpath.outerjoinpath);
    case T_MergePath:
    case T_NestPath:
      return list_make2(reinterpret_cast<JoinPath*>(path)->outerjoinpath,
                        reinterpret_cast<JoinPath*>(path)->innerjoinpath);
    case T_AppendPath:
      return castNode(AppendPath, path)->subpaths;
    case T_MergeAppendPath:
      return castNode(MergeAppendPath, path)->subpaths;
    case T_GatherPath:
      return list_make1(castNode(GatherPath, path)->subpath);
    case T_UniquePath:
      return list_make1(castNode(UniquePath, path)->subpath);
    default:
      return NIL;
  }
}

// What the nested loops of a search spend on one row of its scan.
double join_row_time(Path* path) {
  double time = 0;
  for (; IsA(path, NestPath); path = castNode(NestPath, path)->jpath.outerjoinpath) {
    const Path* inner = castNode(NestPath, path)->jpath.innerjoinpath;
    const bool scans_table = inner->pathtype == T_SeqScan;
    time += inner->param_info != nullptr && !scans_table
                ? kJoinRowTime
                : kTableRowTime * (scans_table ? inner->parent->tuples : inner->rows);
  }
  return time;
}

// The time of the sequential scans in `path`. Unless `rows_pass`, only of those that it makes
// whatever its conditions are: a join reads its second input only if the first has rows.
double table_scan_time(Path* path, bool rows_pass) {
  if (path->pathtype == T_SeqScan) {
    return (kTableRowTime * path->parent->tuples + kTablePageTime * path->parent->pages) /
           (path->parallel_workers + 1);
  }
  const bool is_join = IsA(path, HashPath) || IsA(path, MergePath) || IsA(path, NestPath);
  double time = IsA(path, GatherPath) ? kWorkerStartTime : 0;
  for (Path* input : Each<Path>(inputs_of(path))) {
    time += table_scan_time(input, rows_pass);
    if (is_join && !rows_pass) break;
  }
  return time;
}

// The cost of the scans at the start of `search`, as far as they will be read.
Cost scans_cost(Path* search) {
  if (spec_of(search) != nullptr) return search->total_cost;
  Cost cost = 0;
  for (Path* input : Each<Path>(inputs_of(search))) {
    cost += scans_cost(input);
    if (IsA(search, NestPath)) break;
  }
  return cost;
}

// A path's custom_private holds the plan's custom_private and then its custom_exprs.
Plan* make_plan(PlannerInfo* /*root*/, RelOptInfo* /*joined*/, CustomPath* path, List* targets,
                List* /*clauses*/, List* plans) {
  CustomScan* node = makeNode(CustomScan);
  node->scan.plan.targetlist = targets;
  node->custom_scan_tlist = static_cast<List*>(copyObjectImpl(targets));
  node->custom_plans = plans;
  node->custom_private = static_cast<List*>(linitial(path->custom_private));
  node->custom_exprs = static_cast<List*>(lsecond(path->custom_private));
  node->methods = GetCustomScanMethods(kJoinNodeName, false);
  return &node->scan.plan;
}

const CustomPathMethods kPathMethods = {kJoinNodeName, make_plan, nullptr};

List* describe(JoinSpec spec, const Ordering* ordering) {
  SpecBuilder builder;
  if (ordering != nullptr) {
    spec.limit_kind = ordering->limit_kind;
    spec.limit = builder.operand(ordering->limit);
    spec.offset = builder.operand(ordering->offset);
    spec.score = builder.add_keys(list_make1(keep(ordering->score)));
    spec.group_keys = builder.add_keys(ordering->group_keys);
  }
  return list_make2(list_make2(pack<JoinSpec>({&spec, 1}), builder.keys.packed()),
                    builder.operands);
}

}  // namespace

bool joins_by_lookups(Path* search) { return join_row_time(search) <= kMaxJoinRowTime; }

void add_join_search_path(PlannerInfo* root, RelOptInfo* joined, Path* search,
                          const Ordering* ordering) {
  if (IS_DUMMY_REL(joined)) return;
  generate_gather_paths(root, joined, false);
  set_cheapest(joined);
  Path* other = joined->cheapest_total_path;
  note_alternative_cost(root, other->total_cost);
  const auto* gather = METRICDB_AS(GatherPath, other);
  const JoinSpec spec{.least_alternative_time = table_scan_time(other, false),
                      .full_alternative_time = table_scan_time(other, true),
                      .join_row_time = join_row_time(search),
                      .processes = gather != nullptr ? gather->num_workers + 1 : 1};

  CustomPath* join = makeNode(CustomPath);
  Path& path = join->path;
  path.pathtype = T_CustomScan;
  path.parent = joined;
  path.pathtarget = joined->reltarget;
  path.rows = joined->rows;
  if (ordering != nullptr)
    path.rows = clamp_row_est(std::min(path.rows, ordering->likely_results()));
  path.startup_cost = path.total_cost =
      std::min(other->total_cost, scans_cost(search) + cost_of(spec.join_row_time * path.rows));
  // Both plans have to list their columns in one order.
  join->custom_paths =
      list_make2(create_projection_path(root, search->parent, search, joined->reltarget),
                 create_projection_path(root, joined, other, joined->reltarget));
  join->custom_private = describe(spec, ordering);
  join->methods = &kPathMethods;

  // What remains of a range's other paths are those with an order that the query wants.
  joined->pathlist = ordering != nullptr ? NIL : list_delete_ptr(joined->pathlist, other);
  joined->partial_pathlist = NIL;
  joined->nparts = 0;  // or the server would make its paths anew from the partitions' joins
  add_path(joined, &path);
  set_cheapest(joined);
}

}  // namespace metricdb::pg
