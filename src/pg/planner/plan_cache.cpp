#include "pg/planner/plan_cache.h"

#include "pg/planner/guards.h"

extern "C" {
#include <jit/jit.h>
}

namespace metricdb::pg {
namespace {

// The statement that is being planned. If planning fails or nests, only a cost comes out wrong.
const PlannerGlobal* statement = nullptr;
Cost alternative_cost = 0;

bool is_parameter(Node* node) {
  auto* parameter = METRICDB_AS(Param, node);
  return parameter != nullptr && parameter->paramkind == PARAM_EXTERN;
}

// Keeps costs in their order, and below that at which the server would compile the plan, which
// takes longer than a search.
Cost below_jit_threshold(Cost cost) {
  return jit_enabled && jit_above_cost > 0 ? cost * jit_above_cost / (cost + jit_above_cost) : cost;
}

}  // namespace

void note_alternative_cost(const PlannerInfo* root, Cost cost) {
  if (root->glob->boundParams == nullptr && !any_node(expressions_of(root->parse), is_parameter)) {
    return;
  }
  if (statement != root->glob) alternative_cost = 0;
  statement = root->glob;
  alternative_cost += cost;
}

void charge_alternative_costs(const PlannerInfo* root, RelOptInfo* result) {
  if (root->parent_root != nullptr || statement != root->glob) return;
  statement = nullptr;
  const Cost own = static_cast<Path*>(linitial(result->pathlist))->total_cost;
  const Cost extra = std::max(below_jit_threshold(alternative_cost) - own, 0.0);
  for (Path* path : Each<Path>(result->pathlist)) {
    path->startup_cost += extra;
    path->total_cost += extra;
  }
}

}  // namespace metricdb::pg
