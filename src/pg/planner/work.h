// The model of work by which plans are costed, and by which a running search decides to give up.
//
// Work is counted in nominal nanoseconds on cached data, not read from a clock. So a decision is
// repeatable, and a busy machine or a cold cache, which slow every plan, do not change it.
#pragma once

#include <algorithm>
#include <cmath>

namespace metricdb::pg {

// Fitted to sequential and index scans of the benchmark's tables.
inline constexpr double kTableRowTime = 25;     // a sequential scan, for each row
inline constexpr double kTablePageTime = 250;   // and for each page
inline constexpr double kIndexedRowTime = 200;  // a row that another index finds, in table order
inline constexpr double kRandomRowTime = 500;   // a row that a search finds, on an unrelated page
inline constexpr double kJoinRowTime = 1000;    // looking up the row's partner in another table
inline constexpr double kWorkerStartTime = 1.5e6;  // starting parallel workers

// What a search of one metric index is expected to take.
struct SearchCost {
  // Preparing the query and opening the root.
  static constexpr double kStartTime = 5000;

  double rows;         // that the filter columns leave
  double sifted_rows;  // whose codes are read; only `=` on a filter column rules out whole regions
  double sift_time;    // to test the code of one of them
  double key_time;     // to read and measure a key that its code has not ruled out
  double exponent;     // to return a share s of the rows, a search measures a share s ^ exponent

  double time_to_find(double wanted) const {
    return kStartTime + sift_time * sifted_rows +
           key_time * rows * std::pow(std::min(wanted / rows, 1.0), exponent);
  }
};

// What any plan spends on a row of the table once it has read it.
struct RowTimes {
  double conditions;  // on the conditions that compute no distance
  double distance;    // on the distance, if those pass
};

}  // namespace metricdb::pg
