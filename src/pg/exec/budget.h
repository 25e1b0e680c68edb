// When a search gives way to the plan that does without it.
//
// That plan's time is known from below: it has to read so many rows, and to measure those that
// pass. A search may risk a share of this. If it then gives up, little is lost; if it is by then
// nearer to its end than the other plan would be, it goes on.
#pragma once

#include <algorithm>

namespace metricdb::pg {

// Times are those of planner/work.h.
class Budget {
 public:
  // A query may take 1.5 times as long as without the index. Half of that margin is left for the
  // errors of the model.
  static constexpr double kStake = 0.25;
  // Too short to matter to a statement. It lets small tables use their index.
  static constexpr double kNegligibleTime = 50000;

  // Never runs out.
  Budget() = default;
  // The other plan takes `reading_time`, and `measuring_time` more if every row passes.
  Budget(double reading_time, double measuring_time, double allowance)
      : is_limited_(true),
        reading_time_(reading_time),
        measuring_time_(measuring_time),
        allowance_(allowance) {}

  bool is_limited() const { return is_limited_; }

  // Whether a search that is expected to take `time` is worth starting.
  bool is_worth(double time) const {
    return !is_limited_ || time <= std::max(reading_time_ + measuring_time_, allowance_);
  }

  void spend(double time) { spent_ += time; }

  // `remaining` is what the search still needs, or infinite if that is not known.
  bool allows(double remaining) const {
    const double other = reading_time_ + measuring_time_ * pass_rate();
    return !is_limited_ || spent_ <= std::max(kStake * other, allowance_) ||
           (remaining <= other && spent_ <= 2 * other);
  }

  // The rows that the search tests stand for those that the other plan would.
  void count_row(bool passed) {
    tested_ += 1;
    passed_ += passed ? 1 : 0;
  }
  // The other plan reads only this share of the rows that the search tests, and all that pass.
  void set_share_read(double share) { share_read_ = share; }

 private:
  double pass_rate() const {
    return tested_ > 0 ? std::min(passed_ / (tested_ * share_read_), 1.0) : 1;
  }

  bool is_limited_ = false;
  double reading_time_ = 0;
  double measuring_time_ = 0;
  double allowance_ = 0;
  double spent_ = 0;
  double tested_ = 0;
  double passed_ = 0;
  double share_read_ = 1;
};

}  // namespace metricdb::pg
