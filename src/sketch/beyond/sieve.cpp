#include "sketch/beyond/sieve.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "metric/vector_metric.h"
#include "sketch/beyond/column_scan.h"
#include "sketch/beyond/embedding.h"
#include "sketch/beyond/gauge.h"

namespace metricdb::beyond {
namespace {

// A level's unit keeps each gap below the first of these, and their Euclidean norm below the
// second, whose square fits 31 bits.
constexpr double kWidestGap = 30000;
constexpr double kLongestGaps = 46000;
// How many units an integer gap can be off: half each for the slope, the product and the query.
constexpr double kGapRounding = 1.51;
// Covers the arithmetic in floats, as a share of the greatest norm that the gaps could have.
constexpr double kFloatRounding = 0x1p-16;
// Covers underflow, and the arithmetic in doubles on values of the size of the training rows.
constexpr double kLeastSlack = 0x1p-34;
// From farther than this, squares overflow and all rows look alike.
constexpr double kFarthestQuery = 0x1p40;

// The query's view of one coordinate.
struct Target {
  Aim<double> aim;
  double extent;   // bounds every gap, and every value on the way to it
  double outside;  // how far the query is from the range
  double offset;   // what the coordinate adds to the separation besides its gap
};

// What turns the norm of a row's gaps into a separation, over the coordinates seen so far.
struct Allowance {
  explicit Allowance(Term term) : rounding(term), extent(term), outside(term) {}

  void add(const Target& target, double unit) {
    if (target.extent > 0) rounding.add(kGapRounding * unit);
    extent.add(target.extent);
    outside.add(target.outside);
    offset += target.offset;
  }

  double shift() const {
    return offset - rounding.value() - kFloatRounding * extent.value() - kLeastSlack;
  }

  Norm rounding;
  Norm extent;
  Norm outside;
  double offset = 0;
};

Aim<float> to_floats(const Aim<double>& aim) {
  return {static_cast<float>(aim.slope), static_cast<float>(aim.low), static_cast<float>(aim.high)};
}

uint16_t to_units(double value) {
  // Adding a half and truncating would round, but the product that this is compared with was
  // rounded down, which takes the half away again.
  return static_cast<uint16_t>(static_cast<int32_t>(std::min(value, 32767.0) + 32768) - 32768);
}

class ColumnSieve final : public Sieve {
 public:
  ColumnSieve(Space space, const Model& model, const Positions& positions, Bytes query_bytes,
              Host& host)
      : space_(space),
        model_(model),
        order_(host),
        steps_(model.header.levels, host),
        columns_(host),
        aims_(host) {
    const VectorQuery query = VectorQuery::parse(query_bytes);
    Embedder(space, model, 1, host)
        .for_each({&query.point, 1}, Role::kQuery, [&](const Embedding& point) {
          if (!point.bounded) return;
          position_ = space.is_inner_product() ? position_of_best_rows(point, positions, host)
                                               : positions.of_coordinates(point.values);
          prepare(point, query.weights, host);
        });
  }

  Position position() const override { return position_; }
  std::span<const uint8_t> levels() const override { return span_of(order_); }

  void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) override {
    if (order_.empty()) {
      std::fill_n(bounds, count, -kFloatInfinity);
      return;
    }
    scan_rectangles(space_.term(), rectangle_aim_, boxes, stride, count, bounds);
    const Step& first = steps_[0];
    for (size_t i = 0; i < count; ++i) {
      const auto error = load<ErrorCode>(boxes + i * stride + offsetof(Rectangle, error));
      const double outside = error.clamped() ? first.scan.outside : 0;
      bounds[i] = gauge_.distance_at(first.shift + bounds[i] - error.size() - outside);
    }
  }

  void set_limit(double limit) override { limit_ = limit; }

  bool pace(PrefetchQueue& queue) override {
    for (Step& step : steps_) step.scan.prefetches = &queue;
    return true;
  }

  size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
              GroupState* states) override {
    Step& step = steps_[level];
    if (step.limit != limit_) {
      step.limit = limit_;
      step.scan.reach = round_up(gauge_.separation_at(limit_) - step.shift);
    }
    const size_t scanned = scan_level(step.scan, groups, count, alive, states);
    for (size_t group = 0; step.scan.last && group < count; ++group) {
      for (unsigned rows = alive[group]; rows != 0; rows &= rows - 1) {
        float& bound = states[group].bound[std::countr_zero(rows)];
        bound = gauge_.distance_at(step.shift + bound);
      }
    }
    return scanned * (step.scan.columns.size() + 1) * kColumnBytes * kGroupRows;
  }

 private:
  struct Step {
    LevelScan scan;
    double shift;              // separation = norm of gaps - error + shift
    double limit = kInfinity;  // that the scan reaches to; an inexact search has one for each level
  };

  // The greatest products are those of the longest rows in the query's direction.
  Position position_of_best_rows(const Embedding& point, const Positions& positions,
                                 Host& host) const {
    Vector<double> far(point.values.begin(), point.values.end(), host);
    for (double& value : far) value /= model_.header.scale;
    return positions.of_coordinates(span_of(far));
  }

  Target target_of(size_t index, double value, double weight) const {
    const Interval& range = model_.ranges[index];
    const unsigned bits = index < model_.header.coordinates ? model_.header.bits : kRestBits;
    const double last_cell = (1U << bits) - 1;
    if (space_.is_inner_product()) {
      // A cell's product falls short of the best cell's by its weighted gap to that cell.
      const double factor = value / (model_.header.scale * kProductMargin);
      const double slope = std::abs(factor) * range.step;
      const double best = factor > 0 ? last_cell : 0;
      return {{slope, slope * best, slope * best},
              slope * last_cell,
              0,
              -factor * range.centre(static_cast<uint32_t>(best))};
    }
    const double slope = weight * range.step;
    const double place = weight * (value - range.centre(0));
    const double half_cell = space_.is_isotropic() ? 0 : slope / 2;
    const bool shortfall_only = space_.distance == VectorDistance::kIntersection;
    return {{slope, place - half_cell, shortfall_only ? kInfinity : place + half_cell},
            std::max(slope * last_cell, place + half_cell) - std::min(0.0, place - half_cell),
            weight * std::max({0.0, range.low - value, value - range.high(bits)}),
            0};
  }

  void prepare(const Embedding& point, Bytes weights, Host& host) {
    const size_t coded = model_.header.coordinates;
    // Weights scale gaps by their square roots, the greatest of which is made 1.
    Vector<double> roots(point.values.size(), 1.0, host);
    double heaviest = 1;
    if (space_.distance == VectorDistance::kWeighted) {
      for (size_t i = 0; i < coded && !weights.empty(); ++i) {
        roots[i] = std::sqrt(double{load<float>(&weights[model_.order[i] * sizeof(float)])});
      }
      std::fill(roots.begin() + static_cast<ptrdiff_t>(coded), roots.end(), 0);
      heaviest = *std::max_element(roots.begin(), roots.end());
      if (heaviest == 0) return;
      for (double& root : roots) root /= heaviest;
    }
    Vector<Target> targets(point.values.size(), kUninitialised, host);
    for (size_t i = 0; i < targets.size(); ++i) {
      targets[i] = target_of(i, point.values[i], roots[i]);
      if (!(targets[i].extent < kFarthestQuery)) return;
    }
    gauge_ = Gauge(space_, model_, point, heaviest);
    choose_order(point, span_of(roots), host);
    plan_levels(point, span_of(targets));
    aim_at_rectangles(span_of(targets));
  }

  // A weighted query takes the levels with the widest expected gaps first, and skips the unused.
  void choose_order(const Embedding& point, std::span<const double> roots, Host& host) {
    order_.resize(model_.header.levels);
    std::iota(order_.begin(), order_.end(), 0);
    if (space_.distance != VectorDistance::kWeighted) return;
    Vector<double> promise(order_.size(), host);
    for (const uint8_t level : order_) {
      const Layout& layout = model_.layouts[level];
      for (size_t i = layout.first; i < layout.end(); ++i) {
        const double deviation = model_.ranges[i].deviation;
        promise[level] +=
            roots[i] * roots[i] * (deviation * deviation + point.values[i] * point.values[i]);
      }
    }
    std::sort(order_.begin() + 1, order_.end(),
              [&](uint8_t a, uint8_t b) { return promise[a] > promise[b]; });
    while (order_.size() > 1 && promise[order_.back()] == 0) order_.pop_back();
  }

  void plan_levels(const Embedding& point, std::span<const Target> targets) {
    // The steps point into these.
    columns_.reserve(model_.code_bytes() / kColumnBytes);
    aims_.reserve(columns_.capacity() * (16 / model_.header.bits));
    const double query_error = space_.is_inner_product() ? 0 : point.error;
    Allowance so_far(space_.term());
    for (const uint8_t level : order_) {
      const Layout& layout = model_.layouts[level];
      const auto own = targets.subspan(layout.first, layout.count);
      const double unit = unit_for(own);
      for (const Target& target : own) so_far.add(target, unit);
      const Target& rest = targets[model_.header.coordinates + level];
      Allowance all = so_far;
      all.add(rest, 0);

      const size_t first_column = columns_.size();
      const PairAim* aims = aims_.data() + aims_.size();
      for (size_t column = 0; column < layout.columns; ++column) aim_column(own, column, unit);
      // A clamped row was moved onto the ball and into the ranges. This far would move the query.
      const double outside = all.outside.value() + point.overshoot + query_error;
      steps_[level] = {{.term = space_.term(),
                        .bits = model_.header.bits,
                        .width = layout.columns + 1,
                        .columns = span_of(columns_).subspan(first_column),
                        .aims = aims,
                        .unit = static_cast<float>(unit),
                        .rest = to_floats(rest.aim),
                        .outside = round_up(outside),
                        .reach = kFloatInfinity,
                        .first = level == 0,
                        .last = level == order_.back()},
                       all.shift() - query_error};
    }
  }

  double unit_for(std::span<const Target> targets) const {
    double widest = 0x1p-40;
    double squares = 0;
    for (const Target& target : targets) {
      widest = std::max(widest, target.extent);
      squares += target.extent * target.extent;
    }
    return std::max(widest / kWidestGap,
                    is_squared(space_.term()) ? std::sqrt(squares) / kLongestGaps : 0);
  }

  // Adds a column to those that the level reads, unless all of its weights are zero.
  void aim_column(std::span<const Target> level, size_t column, double unit) {
    const size_t fields = 16 / model_.header.bits;
    const size_t first = column * 2 * fields;
    const auto targets = level.subspan(first, std::min(2 * fields, level.size() - first));
    if (std::ranges::all_of(targets, [](const Target& target) { return target.extent == 0; })) {
      return;
    }
    columns_.push_back(column);
    aims_.resize(aims_.size() + fields);
    PairAim* pairs = &aims_[aims_.size() - fields];
    const double per_unit = 1 / unit;
    const double cells = 1U << model_.header.bits;
    for (size_t i = 0; i < targets.size(); ++i) {
      const size_t half = i < fields ? 0 : 1;
      PairAim& pair = pairs[i - half * fields];
      const Aim<double>& aim = targets[i].aim;
      pair.slope[half] = static_cast<uint16_t>(std::lrint(aim.slope * cells * per_unit));
      pair.low[half] = to_units(aim.low * per_unit);
      pair.high[half] = to_units(aim.high * per_unit);
    }
  }

  void aim_at_rectangles(std::span<const Target> targets) {
    const auto put = [&](size_t lane, const Target& target) {
      const Aim<float> aim = to_floats(target.aim);
      rectangle_aim_.slope[lane] = aim.slope;
      rectangle_aim_.low[lane] = aim.low;
      rectangle_aim_.high[lane] = aim.high;
    };
    const size_t count = std::min(model_.layouts[0].count, Rectangle::kCoordinates);
    for (size_t i = 0; i < count; ++i) put(i, targets[i]);
    put(Rectangle::kRestLane, targets[model_.header.coordinates]);
  }

  Space space_;
  const Model& model_;
  Position position_{};
  Gauge gauge_;
  double limit_ = kInfinity;
  Vector<uint8_t> order_;
  Vector<Step> steps_;  // by level
  Vector<uint8_t> columns_;
  Vector<PairAim> aims_;
  RectangleAim rectangle_aim_{};
};

}  // namespace

Owned<Sieve> make_sieve(Space space, const Model& model, const Positions& positions, Bytes query,
                        Host& host) {
  return make_owned<ColumnSieve>(host, space, model, positions, query, host);
}

}  // namespace metricdb::beyond
