#include "sketch/beyond/training.h"

#include <algorithm>
#include <numeric>

#include "sketch/beyond/embedding.h"
#include "sketch/beyond/principal_axes.h"

namespace metricdb::beyond {
namespace {

// With few dimensions the rows lie close together, and cells must be fine to tell them apart.
constexpr uint16_t kFineBits = 16;
constexpr size_t kMostDimensionsForFineCells = 8;
constexpr size_t kFewestRowsToRotate = 256;
// Finer cells pay if so many rows of the index would share a query's cell.
constexpr double kCrowdedCell = 100;
// Enough to leave few true distances with real embeddings. Wider ones get two thirds of their
// width.
constexpr size_t kUsualAxes = 512;
// Every insert and query multiplies by the axes, and every connection reads them once.
constexpr size_t kMostAxisBytes = size_t{3} << 20;
// The columns of each level, without the trailer; the last size repeats. With the trailer, these
// fill whole pages when the first level does.
constexpr std::array<size_t, 5> kLevelColumns = {3, 3, 7, 7, 15};

using Keys = Vector<Bytes>;

struct Moments {
  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }

  double mean() const { return sum / count; }
  double deviation() const { return std::sqrt(std::max(0.0, squares / count - mean() * mean())); }

  double count = 0;
  double sum = 0;
  double squares = 0;
  double least = kInfinity;
  double greatest = -kInfinity;
};

class Trainer {
 public:
  Trainer(Space space, const TrainingSet& set, Host& host)
      : space_(space),
        set_(set),
        host_(host),
        dimensions_(set.keys[0].size() / space.element_bytes()),
        reader_(space, dimensions_, host),
        keys_(host) {}

  Model train() {
    Model model(host_);
    model.header = {.dimensions = static_cast<uint32_t>(dimensions_),
                    .coordinates = 0,
                    .levels = 0,
                    .bits = choose_bits(),
                    .rotated = 0,
                    .scale = 1,
                    .axis_unit = 0,
                    .radius = 0};
    model.centre.resize(dimensions_);
    choose_rows(model);
    measure_dimensions(model);
    plan_levels(model, dimensions_);
    if (space_.is_isotropic()) try_rotation(model);
    fit_ranges(model);
    if (set_.options.splits == 0 && cells_are_crowded(model)) {
      model.header.bits = kFineBits;
      plan_levels(model, model.header.coordinates);
      fit_ranges(model);
    }
    return model;
  }

 private:
  uint16_t choose_bits() const {
    if (set_.options.splits != 0) return set_.options.splits;
    return dimensions_ <= kMostDimensionsForFineCells ? kFineBits : 8;
  }

  Bytes read(Bytes key) {
    host_.check_cancel();
    return reader_.read(key, Role::kRow);
  }

  static double element(Bytes floats, size_t i) { return load<float>(&floats[i * sizeof(float)]); }

  double distance_from_centre(const Model& model, Bytes key) {
    return vector_distance(VectorDistance::kEuclidean, read(key),
                           bytes_of(model.centre.data(), dimensions_));
  }

  // A few wild rows would take all the axes and stretch all the ranges, so rows that lie far
  // beyond the others are left out. The centre is set to a median, which they cannot move.
  void choose_rows(Model& model) {
    for (const Bytes key : set_.keys) {
      if (!read(key).empty()) keys_.push_back(key);
    }
    if (keys_.empty()) return;
    if (!space_.is_inner_product()) centre_on_median(model);
    Vector<double> distances(host_);
    for (const Bytes key : keys_) distances.push_back(distance_from_centre(model, key));
    Vector<double> sorted = distances;
    std::sort(sorted.begin(), sorted.end());
    const size_t zeros = std::upper_bound(sorted.begin(), sorted.end(), 0.0) - sorted.begin();
    const double usual =
        sorted[std::min(zeros + (sorted.size() - zeros) * 19 / 20, sorted.size() - 1)];
    size_t kept = 0;
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (distances[i] <= 8 * usual) keys_[kept++] = keys_[i];
    }
    keys_.resize(kept);
  }

  void centre_on_median(Model& model) {
    const size_t count = std::min<size_t>(keys_.size(), 15);
    Vector<float> columns(dimensions_ * count, host_);
    for (size_t row = 0; row < count; ++row) {
      const Bytes floats = read(keys_[row]);
      for (size_t i = 0; i < dimensions_; ++i) columns[i * count + row] = element(floats, i);
    }
    for (size_t i = 0; i < dimensions_; ++i) {
      float* column = &columns[i * count];
      std::nth_element(column, column + count / 2, column + count);
      model.centre[i] = column[count / 2];
    }
  }

  // Sets the centre, the scale, the radius and the order of the original axes. An inner product
  // changes when the rows move, so its centre stays at zero.
  void measure_dimensions(Model& model) {
    model.order.resize(dimensions_);
    std::iota(model.order.begin(), model.order.end(), 0);
    if (keys_.empty()) return;
    Vector<Moments> moments(dimensions_, host_);
    for (const Bytes key : span_of(keys_).first(std::min<size_t>(keys_.size(), 4096))) {
      const Bytes floats = read(key);
      for (size_t i = 0; i < dimensions_; ++i) moments[i].add(element(floats, i) - model.centre[i]);
    }
    Vector<double> deviations(host_);
    Norm radius = space_.term() == Term::kGapMax ? Norm(Term::kGapSquares) : space_.error_norm();
    for (size_t i = 0; i < dimensions_; ++i) {
      deviations.push_back(moments[i].deviation());
      radius.add(deviations[i]);
      if (!space_.is_inner_product()) model.centre[i] += moments[i].mean();
    }
    std::sort(model.order.begin(), model.order.end(), [&](uint16_t a, uint16_t b) {
      return std::pair(-deviations[a], a) < std::pair(-deviations[b], b);
    });
    double farthest = 0;
    for (const Bytes key : keys_) farthest = std::max(farthest, distance_from_centre(model, key));
    if (farthest == 0) farthest = vector_length(read(keys_[0]));
    model.header.scale = farthest > 0 ? 1 / farthest : 1;
    model.header.radius = radius.value() * model.header.scale;
  }

  // Codes as many of `coordinates` as a code can hold.
  void plan_levels(Model& model, size_t coordinates) const {
    const size_t per_column = kColumnBits / model.header.bits;
    Vector<uint16_t> sizes(host_);
    for (size_t room = kMaxCodeBytes / kColumnBytes; coordinates > 0 && room > 1;) {
      size_t columns = kLevelColumns[std::min(sizes.size(), kLevelColumns.size() - 1)];
      // A small remainder is not worth a level of its own.
      const size_t needed = (coordinates + per_column - 1) / per_column;
      if (needed <= columns + columns / 2) columns = needed;
      columns = std::min(columns, room - 1);
      sizes.push_back(std::min(coordinates, columns * per_column));
      coordinates -= sizes.back();
      room -= columns + 1;
    }
    model.set_levels(span_of(sizes));
  }

  Vector<Moments> measure_coordinates(const Model& model, std::span<const Bytes> keys) const {
    Vector<Moments> moments(model.header.coordinates + model.header.levels, host_);
    Embedder(space_, model, keys.size(), host_).for_each(keys, Role::kRow, [&](const auto& row) {
      for (size_t i = 0; i < moments.size(); ++i) moments[i].add(row.values[i]);
    });
    return moments;
  }

  // About how many coordinates a search reads of a typical row: those that hold most of its
  // squared length. If the coded ones do not, every missing part counts as much as all dimensions.
  double search_cost(const Model& model, std::span<const Bytes> keys) const {
    const Vector<Moments> moments = measure_coordinates(model, keys);
    const size_t coded = model.header.coordinates;
    double total = moments.back().squares;
    for (size_t i = 0; i < coded; ++i) total += moments[i].squares;
    double missing = 0.7 * total;
    for (size_t i = 0; i < coded; ++i) {
      missing -= moments[i].squares;
      if (missing <= 0) return static_cast<double>(i + 1);
    }
    return static_cast<double>(dimensions_) * (1 + missing / total);
  }

  // Keeps the original axes if rotating gains little, as judged on rows that it was not fitted to.
  void try_rotation(Model& model) {
    if (dimensions_ <= kMostDimensionsForFineCells || keys_.size() < kFewestRowsToRotate) return;
    // Finding the axes holds two matrices of floats, and at the end two more of integers.
    const size_t affordable = std::min(kMostAxisBytes / (dimensions_ * sizeof(int16_t)),
                                       set_.memory_bytes / (dimensions_ * 3 * sizeof(float)));
    const size_t axes =
        std::min({dimensions_, std::max(kUsualAxes, dimensions_ / 48 * 32), keys_.size() / 2,
                  std::max(affordable / kTileColumns, size_t{1}) * kTileColumns});
    Model rotated(host_);
    rotated.header = model.header;
    rotated.centre = model.centre;
    plan_levels(rotated, axes);
    const auto unseen = span_of(keys_).last(std::min<size_t>(keys_.size() / 4, 512));
    find_principal_axes(space_, span_of(keys_).first(keys_.size() - keys_.size() / 4),
                        set_.memory_bytes, rotated, host_);
    if (search_cost(rotated, unseen) < 0.96 * search_cost(model, unseen))
      model = std::move(rotated);
  }

  static Interval range_between(double low, double high, unsigned bits, const Moments& moments) {
    return {static_cast<float>(low),
            static_cast<float>(std::max((high - low) / (1U << bits), 0x1p-60)),
            static_cast<float>(moments.deviation())};
  }

  // Later rows will reach a little beyond the sample's.
  static Interval covering_range(const Moments& moments, unsigned bits) {
    const double margin = (moments.greatest - moments.least) * (bits > 8 ? 0.125 : 0.03);
    return range_between(moments.least - margin, moments.greatest + margin, bits, moments);
  }

  void fit_ranges(Model& model) const {
    const size_t coded = model.header.coordinates;
    model.ranges.clear();
    if (keys_.empty()) {
      model.ranges.assign(coded + model.header.levels, Interval{0, 0x1p-60, 0});
      return;
    }
    const auto keys = span_of(keys_).last(std::min<size_t>(keys_.size(), 8192));
    const Vector<Moments> moments = measure_coordinates(model, keys);
    for (size_t i = 0; i < moments.size(); ++i) {
      model.ranges.push_back(covering_range(moments[i], i < coded ? model.header.bits : kRestBits));
    }
    if (space_.is_isotropic() && model.header.bits < 8) narrow_ranges(model, span_of(moments));
  }

  // Tight clusters, or a few large values, leave many distinct rows closer than a cell is wide.
  bool cells_are_crowded(const Model& model) {
    if (model.header.bits == kFineBits || model.code_bytes() > kMaxCodeBytes / 3) return false;
    Norm diagonal(Term::kGapSquares);
    for (size_t i = 0; i < model.header.coordinates; ++i) diagonal.add(model.ranges[i].step);
    const double near = diagonal.value() / 2 / model.header.scale;
    const auto queries = span_of(keys_).first(std::min<size_t>(keys_.size() / 2, 32));
    ByteVector copies(host_);
    for (const Bytes key : queries) append(copies, read(key));
    double pairs = 0;
    double near_pairs = 0;
    for (const Bytes key : span_of(keys_).last(std::min<size_t>(keys_.size() / 2, 1024))) {
      const Bytes row = read(key);
      for (size_t at = 0; at < copies.size(); at += row.size(), ++pairs) {
        const double distance = vector_distance(VectorDistance::kEuclidean, row,
                                                span_of(copies).subspan(at, row.size()));
        near_pairs += distance > 0 && distance < near ? 1 : 0;
      }
    }
    // A handful of pairs could be chance.
    return near_pairs > 8 &&
           near_pairs / pairs * static_cast<double>(set_.index_rows) > kCrowdedCell;
  }

  // With few cells it pays to leave the tails outside. Picks the width with the least error.
  void narrow_ranges(Model& model, std::span<const Moments> moments) const {
    constexpr std::array kDeviations = {1.0, 1.6, 2.0, 2.7, 3.5, 5.0, 8.0, 100.0};
    const unsigned bits = model.header.bits;
    Vector<Interval> ranges(host_);
    for (const Moments& own : moments.first(model.header.coordinates)) {
      for (const double deviations : kDeviations) {
        const double reach = deviations * own.deviation();
        ranges.push_back(range_between(std::max(own.least, own.mean() - reach),
                                       std::min(own.greatest, own.mean() + reach), bits, own));
      }
    }
    Vector<double> errors(ranges.size(), host_);
    const auto keys = span_of(keys_).last(std::min<size_t>(keys_.size(), 2048));
    Embedder(space_, model, keys.size(), host_).for_each(keys, Role::kRow, [&](const auto& row) {
      for (size_t i = 0; i < ranges.size(); ++i) {
        const double value = row.values[i / kDeviations.size()];
        const double cell =
            std::clamp((value - ranges[i].low) / ranges[i].step, 0.0, (1U << bits) - 1.0);
        const double slip = value - ranges[i].centre(static_cast<uint32_t>(cell));
        errors[i] += slip * slip;
      }
    });
    for (size_t i = 0; i < model.header.coordinates; ++i) {
      const double* first = &errors[i * kDeviations.size()];
      model.ranges[i] = ranges[std::min_element(first, first + kDeviations.size()) - errors.data()];
    }
  }

  Space space_;
  const TrainingSet& set_;
  Host& host_;
  size_t dimensions_;
  FloatReader reader_;
  Keys keys_;  // the sample, less outliers and rows that have no bound
};

}  // namespace

Model train_model(Space space, const TrainingSet& set, Host& host) {
  return Trainer(space, set, host).train();
}

}  // namespace metricdb::beyond
