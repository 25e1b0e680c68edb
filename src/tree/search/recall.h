// Approximate search: chooses the shortcuts that keep a given mean recall, from the calibration.
//
// The choice is made while the search runs, since it depends on how far the search has to reach. If
// a share p of the rows pass its filters, its k rows are among about the k/p nearest of all, so it
// takes the care of a search for that many. So does a query whose rows lie as far away as those of
// such a search usually do. Beyond the largest size that is calibrated, the search is exact.
// It is also exact if its nearest rows fare much worse in the first levels than calibrated ones
// did.
#pragma once

#include <boost/container/static_vector.hpp>

#include "tree/search/calibration.h"
#include "tree/search/prepared_query.h"

namespace metricdb {

class ShortcutTable {
 public:
  // What holds for searches of up to some size.
  struct Size {
    double rows;
    double usual_limit;              // few calibrated searches ended with a greater one
    Shortcuts::Shares usual_shares;  // few of their rows needed greater ones
    Shortcuts shortcuts;
    // For a search that wants only the furthest of those rows, on which most misses fall.
    Shortcuts edge_shortcuts;
  };

  // False if the query alone shows that its search will be exact.
  static bool may_apply(const Query& query);
  // For the query's first batch. Returns nothing if the calibration cannot vouch for its recall.
  static std::optional<ShortcutTable> make(const Index& index, const Query& query,
                                           PreparedQuery& prepared);

  // For a search with this limit, within which lie about `rows` rows, passing or not. Returns null
  // if it has to be exact.
  const Size* choose(double rows, double limit) const;

 private:
  boost::container::static_vector<Size, Calibration::kSizes> sizes_;
};

}  // namespace metricdb
