// Which of a query's rows its reader wants: the first few in some order, or all.
#pragma once

#include <optional>

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// ORDER BY key, … LIMIT limit OFFSET offset, over the rows that a query's last step produces.
struct TopRows {
  Node* key;  // the first sort key, in the query's own terms
  const SortGroupClause* order;
  Node* limit;
  Node* offset;  // may be null
};

// The query's own ORDER BY and LIMIT, or those of a query around it that only sorts and cuts it.
std::optional<TopRows> top_rows_of(const PlannerInfo* root);

// True if the query has a LIMIT that counts the rows of its scans and joins.
bool limit_counts_scanned_rows(const PlannerInfo* root);

// True if the query's window functions only number its rows, all in one order.
bool only_ranks_rows(const PlannerInfo* root);

// The n of `rank <= n` or of the like in a query around this one, beyond which no row is wanted.
struct LastRank {
  Node* rank;
  bool is_dense;
};
std::optional<LastRank> last_wanted_rank(const PlannerInfo* root);

// The expression of which each group's least or greatest value is `top.key`, if nothing else in the
// query depends on a group's other rows: min(x) with GROUP BY, or x with DISTINCT ON. May be null.
Node* best_of_each_group(const PlannerInfo* root, const TopRows& top);

}  // namespace metricdb::pg
