// The distance beyond which a search prunes, and how an approximate search prunes more.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/rounding.h"

namespace metricdb {

// How an approximate search saves work once its batch is full. The defaults save none.
struct Shortcuts {
  static constexpr size_t kLevels = 5;
  using Shares = std::array<double, kLevels>;

  // The search stops once patience_used() is greater.
  double patience = kInfinity;
  // The first levels see only part of a distance, and so prune at these shares of the limit.
  Shares shares{1, 1, 1, 1, 1};
};

// How long a search has gone on: the regions it has visited, divided by the square root of the
// number it had visited when it last found a row. So a search that finds rows late goes on for
// longer. At equal recall, that takes a third fewer visits than stopping after a fixed number.
inline double patience_used(uint64_t visits, uint64_t last_fruitful_visit) {
  return static_cast<double>(visits) / std::sqrt(static_cast<double>(last_fruitful_visit));
}

// What is certainly further than this is ruled out.
struct Cutoff {
  double limit;
  const Shortcuts::Shares* shares = nullptr;  // null in an exact search

  // The distance beyond which rows are ruled out by the step-th level applied. Boxes use step 0.
  double at_step(size_t step) const {
    return shares != nullptr && step < shares->size() && limit > 0 ? limit * (*shares)[step]
                                                                   : limit;
  }
};

}  // namespace metricdb
