#include "pg/planner/cursors.h"

#include "pg/planner/guards.h"
#include "pg/planner/scan_path.h"

extern "C" {
#include <optimizer/pathnode.h>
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

bool is_ordered_by_search(Path* path) {
  if (spec_of(path) != nullptr) return path->pathkeys != NIL;
  for (Path* input : Each<Path>(ordered_inputs_of(path))) {
    if (is_ordered_by_search(input)) return true;
  }
  return false;
}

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

void materialize_ordered_paths(PlannerInfo* root, RelOptInfo* ordered) {
  // The server plans no cursor in parallel.
  if (root->glob->parallelModeOK && !has_varying_limit(root)) return;
  for (int at = 0; at < list_length(ordered->pathlist); ++at) {
    auto* path = static_cast<Path*>(list_nth(ordered->pathlist, at));
    if (!is_ordered_by_search(path) || is_single_scan(path)) continue;
    lfirst(list_nth_cell(ordered->pathlist, at)) = materialized(ordered, path);
  }
}

}  // namespace metricdb::pg
