// ORDER BY distance: whether an index gives that order, and how many rows will be fetched.
#pragma once

#include "pg/planner/distance.h"
#include "pg/planner/search.h"

namespace metricdb::pg {

// The query's first sort key, where that is a score of the index's distance.
struct Ordering {
  PathKey* key;
  Oid type;
  Measure measure;
};

std::optional<Ordering> match_ordering(PlannerInfo* root, const MetricIndex& index);

// The ordering key of a scan with `clauses`. Null if the scan would misplace NULLs.
Expr* make_ordering(PlannerInfo* root, const MetricIndex& index, const Ordering& ordering,
                    List* clauses);

// True if the query has a LIMIT that counts the rows of its scans and joins.
bool limit_counts_scanned_rows(const PlannerInfo* root);

// The ordered metric scans, as IndexPath, from which `path` takes its order.
List* ordered_scans_under(Path* path);

// Requires an ordered metric scan.
OrderedSearch& search_of(const IndexPath* scan);

// Tells ordered scans that the joins above them leave `rows` in all.
void expect_join_rows(PlannerInfo* root, List* scans, double rows);

}  // namespace metricdb::pg
