// What the planner gives the access method.
#pragma once

#include "pg/bridge/server.h"

extern "C" {
#include <access/amapi.h>
#include <access/relscan.h>
}

namespace metricdb::pg {

// Strategy 1 of a class is `=`. The planner's internal operators come after it.
inline constexpr uint16 kEqualStrategy = 1;

// A value with its type. It may be toasted.
struct Argument {
  Datum value = 0;
  Oid type = InvalidOid;
};

// Lets a plan stop an ordered scan whose rows its filters keep rejecting.
struct RowBudget {
  double allowed = 0;
  double foreseen = 0;  // what `allowed` will probably have grown to when it is spent
  double asked = 0;

  // Called before each row. If it returns false, the scan must report that it has ended.
  bool spend() { return ++asked <= allowed; }
  bool overdrawn() const { return asked > allowed; }
  // How many rows are worth finding, the one just asked for included.
  size_t rows_left() const { return static_cast<size_t>(std::max(foreseen - asked, 0.0)) + 1; }
};

// What the distance conditions and the ordering of one scan ask for. They share one query.
struct DistanceRequest {
  bool impossible = false;        // no row can match, as with a NULL radius
  std::optional<Argument> query;  // absent if there is none, or if it is NULL
  bool query_first = false;       // a user's function was written with the query first

  // With a radius, rows with a NULL key and rows beyond the radius may be left out. The executor
  // still applies the user's condition, so more rows would do no harm.
  std::optional<double> radius;  // distance <= radius; never NaN
  bool nan_in_range = false;     // rows at distance NaN are wanted despite the radius

  bool ordered = false;
  bool nan_and_null_first = false;  // NULL, NaN, then numbers upwards; otherwise numbers, NaN, NULL
  uint64_t expected_rows = 0;       // how many rows will probably be fetched; 0 if unknown
  bool may_approximate = false;     // expected_rows is the LIMIT, and nothing above drops rows
  RowBudget* budget = nullptr;      // null if there is none
};

// Decodes the scan's ordering keys and those of its keys whose strategy is not kEqualStrategy.
// May raise a server error.
DistanceRequest decode_distance_request(IndexScanDesc scan);

// Called once, when the library is loaded.
void install_planner_hooks();

// Called by amadjustmembers. Gives a class with a distance the internal operators.
void add_scan_operators(Oid family, Oid operator_class, List* operators, List* functions);

// The access method's amcostestimate. The planner knows a metric index by this function.
void estimate_cost(PlannerInfo* root, IndexPath* path, double loop_count, Cost* startup_cost,
                   Cost* total_cost, Selectivity* selectivity, double* correlation, double* pages);

}  // namespace metricdb::pg
