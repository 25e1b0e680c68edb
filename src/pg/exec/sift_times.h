// What this connection's searches of each index have spent on a row's code.
//
// That depends on the data far more than the planner can tell: embeddings of one size differ
// tenfold. It matters where another index is nearly as quick as a search.
#pragma once

#include <array>

#include "pg/planner/scan_spec.h"

namespace metricdb::pg {

class SiftTimes {
 public:
  static SiftTimes& of_connection() {
    static SiftTimes times;
    return times;
  }

  // The planner's estimate, corrected by what is known.
  SearchCost cost_of_search(const SearchSpec& search) const {
    const Entry& entry = entries_[place_of(search)];
    SearchCost cost = search.cost;
    if (entry.index == search.index) cost.sift_time = entry.time;
    return cost;
  }

  void learn(const SearchSpec& search, double time_per_row) {
    Entry& entry = entries_[place_of(search)];
    entry.time = entry.index == search.index ? (entry.time + time_per_row) / 2 : time_per_row;
    entry.index = search.index;
  }

 private:
  struct Entry {
    Oid index = InvalidOid;
    double time = 0;
  };
  static constexpr size_t kEntries = 128;

  // A search with a radius prunes better than one without, so it has an entry of its own.
  static size_t place_of(const SearchSpec& search) {
    return (2 * search.index + (search.ranges.count > 0 ? 1 : 0)) % kEntries;
  }

  std::array<Entry, kEntries> entries_;
};

}  // namespace metricdb::pg
