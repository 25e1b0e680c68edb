#include "sketch/beyond/sieve.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "metric/vector_metric.h"
#include "sketch/beyond/bound_converter.h"
#include "sketch/beyond/column_scan.h"
#include "sketch/beyond/projection.h"

namespace metricdb::beyond {
namespace {

// The kernel computes gaps as 16-bit integers. A level's unit is chosen so that no gap exceeds
// kMaxGap, and their Euclidean norm does not exceed kMaxGapNorm, whose square fits 31 bits.
constexpr double kMaxGap = 30000;
constexpr double kMaxGapNorm = 46000;
// An integer gap's greatest error in units: half each from the slope, the product and the query.
constexpr double kGapRounding = 1.51;
// The rounding error of the float arithmetic, relative to the greatest possible norm of the gaps.
constexpr double kFloatRounding = 0x1p-16;
// An absolute margin for underflow, and for rounding in doubles on values of about 1.
constexpr double kMinSlack = 0x1p-34;
// A query further than this from the ranges gets no bounds. Its squares could overflow, and all
// rows are about equally far from it anyway.
constexpr double kMaxQueryExtent = 0x1p40;

// One coordinate of the query, in relation to that coordinate's cells.
struct QueryCoordinate {
  GapCoefficients<double> coefficients;
  double extent;   // an upper bound on any gap, and on the intermediate values in computing it
  double outside;  // how far the query is from the range
  double offset;   // a constant that the coordinate adds to every row's separation
};

// Accumulates, over coordinates, the constant to add to the norm of a row's computed gaps so that
// the sum is a safe separation: the offsets, less every rounding error.
struct Corrections {
  explicit Corrections(Term term) : rounding(term), extent(term), outside(term) {}

  void add(const QueryCoordinate& coordinate, double unit) {
    if (coordinate.extent > 0) rounding.add(kGapRounding * unit);
    extent.add(coordinate.extent);
    outside.add(coordinate.outside);
    offset += coordinate.offset;
  }

  double shift() const {
    return offset - rounding.value() - kFloatRounding * extent.value() - kMinSlack;
  }

  Norm rounding;
  Norm extent;
  Norm outside;
  double offset = 0;
};

GapCoefficients<float> to_floats(const GapCoefficients<double>& coefficients) {
  return {static_cast<float>(coefficients.slope), static_cast<float>(coefficients.low),
          static_cast<float>(coefficients.high)};
}

uint16_t to_units(double value) {
  // Rounds down. The kernel compares this with a product that is also rounded down, so the two
  // biases cancel.
  return static_cast<uint16_t>(static_cast<int32_t>(std::min(value, 32767.0) + 32768) - 32768);
}

class ColumnSieve final : public Sieve {
 public:
  ColumnSieve(Space space, const Model& model, const Positions& positions, Bytes query_bytes,
              Host& host)
      : space_(space),
        model_(model),
        order_(host),
        plans_(model.header.levels, host),
        columns_(host),
        coefficients_(host) {
    const VectorQuery query = VectorQuery::parse(query_bytes);
    has_weights_ = !query.weights.empty();
    Projector(space, model, 1, host)
        .for_each({&query.point, 1}, Role::kQuery, [&](const Projection& point) {
          if (!point.bounded) return;
          position_ = space.is_inner_product() ? position_of_best_rows(point, positions, host)
                                               : positions.of_coordinates(point.values);
          prepare(point, query.weights, host);
        });
  }

  Position position() const override { return position_; }
  std::span<const uint8_t> levels() const override { return span_of(order_); }
  bool sifts_as_for_a_key() const override { return !has_weights_ && !order_.empty(); }

  void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) override {
    if (order_.empty()) {
      std::fill_n(bounds, count, -kFloatInfinity);
      return;
    }
    scan_rectangles(space_.term(), rectangle_coefficients_, boxes, stride, count, bounds);
    const LevelPlan& first = plans_[0];
    for (size_t i = 0; i < count; ++i) {
      const auto error = load<ErrorCode>(boxes + i * stride + offsetof(Rectangle, error));
      const double outside = error.clamped() ? first.scan.outside : 0;
      bounds[i] = converter_.distance_at(first.shift + bounds[i] - error.size() - outside);
    }
  }

  void set_limit(double limit) override { limit_ = limit; }

  bool interleave_prefetches(PrefetchQueue& queue) override {
    for (LevelPlan& plan : plans_) plan.scan.prefetches = &queue;
    return true;
  }

  size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
              GroupState* states) override {
    LevelPlan& plan = plans_[level];
    if (plan.limit != limit_) {
      plan.limit = limit_;
      plan.scan.threshold = round_up(converter_.separation_at(limit_) - plan.shift);
    }
    const size_t scanned = scan_level(plan.scan, groups, count, alive, states);
    for (size_t group = 0; plan.scan.last && group < count; ++group) {
      for (unsigned rows = alive[group]; rows != 0; rows &= rows - 1) {
        float& bound = states[group].bound[std::countr_zero(rows)];
        bound = converter_.distance_at(plan.shift + bound);
      }
    }
    return scanned * (plan.scan.columns.size() + 1) * kColumnBytes * kGroupRows;
  }

 private:
  struct LevelPlan {
    LevelScan scan;
    double shift;              // separation = norm of gaps - error + shift
    double limit = kInfinity;  // the limit that scan.threshold was computed for
  };

  // The rows with the greatest inner product are not those near the query, but the longest ones in
  // its direction. So the search starts at the edge of the data, in that direction.
  Position position_of_best_rows(const Projection& point, const Positions& positions,
                                 Host& host) const {
    Vector<double> far(point.values.begin(), point.values.end(), host);
    for (double& value : far) value /= model_.header.scale;
    return positions.of_coordinates(span_of(far));
  }

  QueryCoordinate query_coordinate(size_t index, double value, double weight) const {
    const Interval& range = model_.ranges[index];
    const unsigned bits = index < model_.header.coordinates ? model_.header.bits : kResidualBits;
    const double last_cell = (1U << bits) - 1;
    if (space_.is_inner_product()) {
      // Start from the cell that gives the greatest product. Any other cell gives less, by its
      // distance from that cell times the query's coordinate.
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

  void prepare(const Projection& point, Bytes weights, Host& host) {
    const size_t coded = model_.header.coordinates;
    // A weight scales a gap by its square root. The roots are normalised so that the greatest is 1.
    Vector<double> roots(point.values.size(), 1.0, host);
    double max_root_weight = 1;
    if (space_.distance == VectorDistance::kWeighted) {
      for (size_t i = 0; i < coded && !weights.empty(); ++i) {
        roots[i] = std::sqrt(double{load<float>(&weights[model_.order[i] * sizeof(float)])});
      }
      std::fill(roots.begin() + static_cast<ptrdiff_t>(coded), roots.end(), 0);
      max_root_weight = *std::max_element(roots.begin(), roots.end());
      if (max_root_weight == 0) return;
      for (double& root : roots) root /= max_root_weight;
    }
    Vector<QueryCoordinate> coordinates(point.values.size(), kUninitialised, host);
    for (size_t i = 0; i < coordinates.size(); ++i) {
      coordinates[i] = query_coordinate(i, point.values[i], roots[i]);
      if (!(coordinates[i].extent < kMaxQueryExtent)) return;
    }
    converter_ = BoundConverter(space_, model_, point, max_root_weight);
    choose_order(point, span_of(roots), host);
    plan_levels(point, span_of(coordinates));
    plan_rectangles(span_of(coordinates));
  }

  // Levels are applied in stored order, except for a weighted query. After level 0 it takes those
  // with the greatest expected gaps first, and skips those whose weights are all zero.
  void choose_order(const Projection& point, std::span<const double> roots, Host& host) {
    order_.resize(model_.header.levels);
    std::iota(order_.begin(), order_.end(), 0);
    if (space_.distance != VectorDistance::kWeighted) return;
    Vector<double> expected_squares(order_.size(), host);
    for (const uint8_t level : order_) {
      const LevelLayout& layout = model_.layouts[level];
      for (size_t i = layout.first; i < layout.end(); ++i) {
        const double deviation = model_.ranges[i].deviation;
        expected_squares[level] +=
            roots[i] * roots[i] * (deviation * deviation + point.values[i] * point.values[i]);
      }
    }
    std::sort(order_.begin() + 1, order_.end(),
              [&](uint8_t a, uint8_t b) { return expected_squares[a] > expected_squares[b]; });
    while (order_.size() > 1 && expected_squares[order_.back()] == 0) order_.pop_back();
  }

  void plan_levels(const Projection& point, std::span<const QueryCoordinate> coordinates) {
    // The plans point into these vectors, which must not be reallocated.
    columns_.reserve(model_.code_bytes() / kColumnBytes);
    coefficients_.reserve(columns_.capacity() * (16 / model_.header.bits));
    const double query_error = space_.is_inner_product() ? 0 : point.error;
    Corrections so_far(space_.term());
    for (const uint8_t level : order_) {
      const LevelLayout& layout = model_.layouts[level];
      const auto own = coordinates.subspan(layout.first, layout.count);
      const double unit = unit_for(own);
      for (const QueryCoordinate& coordinate : own) so_far.add(coordinate, unit);
      const QueryCoordinate& residual = coordinates[model_.header.coordinates + level];
      Corrections all = so_far;
      all.add(residual, 0);

      const size_t first_column = columns_.size();
      const PairCoefficients* coefficients = coefficients_.data() + coefficients_.size();
      for (size_t column = 0; column < layout.columns; ++column) plan_column(own, column, unit);
      // A clamped row's code describes it after a move onto the ball and into the ranges. Its bound
      // is weaker by the distance that the same move would take the query; see README.md.
      const double outside = all.outside.value() + point.overshoot + query_error;
      plans_[level] = {{.term = space_.term(),
                        .bits = model_.header.bits,
                        .width = layout.columns + 1,
                        .columns = span_of(columns_).subspan(first_column),
                        .coefficients = coefficients,
                        .unit = static_cast<float>(unit),
                        .residual = to_floats(residual.coefficients),
                        .outside = round_up(outside),
                        .threshold = kFloatInfinity,
                        .first = level == 0,
                        .last = level == order_.back()},
                       all.shift() - query_error};
    }
  }

  double unit_for(std::span<const QueryCoordinate> coordinates) const {
    double widest = 0x1p-40;
    double squares = 0;
    for (const QueryCoordinate& coordinate : coordinates) {
      widest = std::max(widest, coordinate.extent);
      squares += coordinate.extent * coordinate.extent;
    }
    return std::max(widest / kMaxGap,
                    is_squared(space_.term()) ? std::sqrt(squares) / kMaxGapNorm : 0);
  }

  // Adds a column to those that the level reads, unless all of its weights are zero.
  void plan_column(std::span<const QueryCoordinate> level, size_t column, double unit) {
    const size_t fields = 16 / model_.header.bits;
    const size_t first = column * 2 * fields;
    const auto coordinates = level.subspan(first, std::min(2 * fields, level.size() - first));
    if (std::ranges::all_of(coordinates, [](const QueryCoordinate& coordinate) {
          return coordinate.extent == 0;
        })) {
      return;
    }
    columns_.push_back(column);
    coefficients_.resize(coefficients_.size() + fields);
    PairCoefficients* pairs = &coefficients_[coefficients_.size() - fields];
    const double per_unit = 1 / unit;
    const double cells = 1U << model_.header.bits;
    for (size_t i = 0; i < coordinates.size(); ++i) {
      const size_t half = i < fields ? 0 : 1;
      PairCoefficients& pair = pairs[i - half * fields];
      const GapCoefficients<double>& coefficients = coordinates[i].coefficients;
      pair.slope[half] = static_cast<uint16_t>(std::lrint(coefficients.slope * cells * per_unit));
      pair.low[half] = to_units(coefficients.low * per_unit);
      pair.high[half] = to_units(coefficients.high * per_unit);
    }
  }

  void plan_rectangles(std::span<const QueryCoordinate> coordinates) {
    const auto put = [&](size_t lane, const QueryCoordinate& coordinate) {
      const GapCoefficients<float> coefficients = to_floats(coordinate.coefficients);
      rectangle_coefficients_.slope[lane] = coefficients.slope;
      rectangle_coefficients_.low[lane] = coefficients.low;
      rectangle_coefficients_.high[lane] = coefficients.high;
    };
    const size_t count = std::min(model_.layouts[0].count, Rectangle::kCoordinates);
    for (size_t i = 0; i < count; ++i) put(i, coordinates[i]);
    put(Rectangle::kResidualLane, coordinates[model_.header.coordinates]);
  }

  Space space_;
  const Model& model_;
  Position position_{};
  bool has_weights_ = false;
  BoundConverter converter_;
  double limit_ = kInfinity;
  Vector<uint8_t> order_;
  Vector<LevelPlan> plans_;  // by level
  Vector<uint8_t> columns_;
  Vector<PairCoefficients> coefficients_;
  RectangleCoefficients rectangle_coefficients_{};
};

}  // namespace

Owned<Sieve> make_sieve(Space space, const Model& model, const Positions& positions, Bytes query,
                        Host& host) {
  return make_owned<ColumnSieve>(host, space, model, positions, query, host);
}

}  // namespace metricdb::beyond
