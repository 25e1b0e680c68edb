// Divides rows, or entries, into parts that each fill a region or a node: first by filter value,
// then by position.
#pragma once

#include "tree/cluster/grouping.h"

namespace metricdb {

// A row or an entry, as clustering sees it.
struct Point {
  Position position;
  const uint8_t* tags;
  float weight;   // the share of a part that it fills
  uint32_t item;  // the caller's number for it; must be distinct, since it breaks ties
};

Position mean_position(std::span<const Point> points);

// One cut through a set of points.
struct Split {
  enum class By { kTag, kAxis, kCentres };

  By by = By::kAxis;
  size_t coordinate = 0;  // the filter column or the axis
  std::array<Position, 2> centres{};
  uint64_t threshold = 0;  // points that score less go to the first side

  uint64_t score(const Point& point) const;
  bool is_first(const Point& point) const { return score(point) < threshold; }
};

class Partitioner {
 public:
  Partitioner(SplitRule rule, TagColumns grouping, Host& host);

  // Reorders `points` into parts of weight at most 1, aiming at `fill`. Returns the parts.
  Vector<std::span<Point>> divide(std::span<Point> points, double fill);

  // Reorders one part so that the rows of each group are near each other, and so tend to be pruned
  // together.
  void arrange_groups(std::span<Point> points);

  // Cuts two or more points that are to become `parts` parts, and moves the first side to the
  // front. Returns its size; neither side is empty.
  size_t cut(std::span<Point> points, size_t parts, Split& split);

 private:
  void divide_into(std::span<Point> points, double fill, bool may_refine,
                   Vector<std::span<Point>>& parts);
  bool try_cut_by_tag(std::span<Point> points, Split& split);
  // Scores the points along a new direction, and returns how many lie on the first side of the
  // boundary that the data suggests.
  size_t find_direction(std::span<const Point> points, SplitRule rule, Split& split);
  void score_all(std::span<const Point> points, const Split& split);
  uint64_t score_of_rank(size_t rank);
  size_t move_first_side(std::span<Point> points, const Split& split);

  SplitRule rule_;
  TagColumns grouping_;
  Host& host_;
  Vector<uint64_t> scores_;
  Vector<uint64_t> ranked_;
};

}  // namespace metricdb
