// The rows that a search has found and not yet returned, and the limit that they set.
#pragma once

#include "tree/search/query.h"

namespace metricdb {

class Batch {
 public:
  struct Found {
    double distance;
    RowId id;
    PageRef region;
    uint64_t visit;  // how many regions had been visited
  };

  Batch(const Query& query, Host& host);

  // Starts on the `wanted` nearest rows that no earlier batch had, or on any rows if that is 0.
  void begin(size_t wanted);
  // The tree is about to be walked from its root: rows that were found will be met again.
  void expect_repeats();

  // Only a row at this distance or less, or at NaN, can join the batch.
  double limit() const { return limit_; }
  bool is_ordered() const { return wanted_ > 0; }
  // How many more rows it takes before any can be pruned for being too far down the order.
  size_t missing() const { return is_ordered() ? wanted_ - found_.size() : 0; }
  bool empty() const { return found_.empty(); }

  bool has_had(RowId id) const {
    return !repeats_.empty() && std::binary_search(repeats_.begin(), repeats_.end(), id);
  }
  bool accepts(double distance) const;
  // Adds a row that it accepts.
  void add(Found row);
  // The visits, over the root of the last one that brought a row. 0 until the batch is full.
  double patience_used(uint64_t visits) const;
  // In no order.
  std::span<const Found> found() const { return span_of(found_); }

  // Ends the batch, and returns its rows in order. They are valid until the next call.
  std::span<const RowId> take();

 private:
  bool precedes(double a, double b) const;

  const Query& query_;
  size_t wanted_ = 0;
  double limit_ = kInfinity;
  uint64_t last_visit_ = 0;        // that found a row
  std::optional<double> reached_;  // the distance of the last row returned in order
  Vector<Found> found_;            // if ordered, a heap with the furthest on top
  Vector<RowId> returned_;         // by all batches
  Vector<RowId> repeats_;          // sorted
};

}  // namespace metricdb
