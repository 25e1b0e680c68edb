// The rows that a search has found and not yet returned, and the limit that they set.
#pragma once

#include <boost/container/deque.hpp>

#include "tree/search/query.h"

namespace metricdb {

struct FoundRow {
  double distance;
  RowId id;
  PageRef region;
  uint64_t visit;  // the number of that region in the order of the walk, from 1
};

class Batch {
 public:
  // For a row of an ordered batch: its record, with room for the array to grow, and its id, both
  // among the results and among the rows returned so far.
  static constexpr size_t kBytesPerRow = 2 * sizeof(FoundRow) + 2 * sizeof(RowId);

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
  bool is_full() const { return is_ordered() && missing() == 0; }
  // In no order.
  std::span<const FoundRow> found() const { return span_of(found_); }
  // The latest visit that brought a row, or a rejected one that it counts.
  uint64_t last_fruitful_visit() const { return last_fruitful_visit_; }

  // Whether the row had been found by the last call of expect_repeats().
  bool is_repeat(RowId id) const { return expects_repeats_ && was_found(id); }
  // Whether distance `a` comes before `b` in the query's order, which has a place for NaN.
  bool precedes(double a, double b) const {
    if (std::isnan(a) == std::isnan(b)) return a < b;
    return std::isnan(a) == query_.nan_and_null_first;
  }
  bool accepts(double distance) const;
  // Adds a row that it accepts.
  void add(FoundRow row);

  // From now until the batch ends, keeps count of up to `most` rejected rows within the limit.
  void count_rejected_rows(size_t most) { most_rejected_ = most; }
  // For a row that a filter has rejected. `distance` may be a lower bound.
  void note_rejected(double distance, uint64_t visit);
  // Its own rows, and the rejected ones that it counts.
  size_t rows_within_limit() const { return found_.size() + rejected_.size(); }
  // How many of the latter are nearer than all of its own.
  size_t rejected_before_nearest() const { return rejected_before_nearest_; }

  // Ends the batch, and returns its rows in order. They are valid until the next call.
  std::span<const RowId> take();

  size_t memory_bytes() const;

 private:
  bool was_found(RowId id) const;
  void trim_rejected();

  const Query& query_;
  size_t wanted_ = 0;
  double limit_ = kInfinity;
  uint64_t last_fruitful_visit_ = 0;
  std::optional<double> reached_;  // the distance of the last row returned in order
  Vector<FoundRow> found_;         // if ordered, a heap with the furthest on top
  size_t most_rejected_ = 0;
  double nearest_ = kInfinity;  // of found_, while rejected rows are counted
  size_t rejected_before_nearest_ = 0;
  Vector<double> rejected_;  // distances, as a heap with the greatest on top
  Vector<RowId> results_;    // of the last batch

  // The rows of all earlier batches. A deque grows without spare room and without a second copy.
  boost::container::deque<RowId, Allocator<RowId>> returned_;
  // As of expect_repeats(): how many of those there were, and this batch's rows. Both are sorted.
  ptrdiff_t sorted_returned_ = 0;
  Vector<RowId> found_earlier_;
  bool expects_repeats_ = false;
};

}  // namespace metricdb
