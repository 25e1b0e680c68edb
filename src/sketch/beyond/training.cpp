#include "sketch/beyond/training.h"

#include <algorithm>
#include <numeric>

#include "sketch/beyond/principal_axes.h"
#include "sketch/beyond/projection.h"

namespace metricdb::beyond {
namespace {

// The constants in this file affect only speed and size. Those that name no data were chosen, not
// measured.

// With few dimensions, rows lie so close together that 8-bit cells cannot tell them apart.
constexpr uint16_t kFineBits = 16;
constexpr size_t kMaxDimensionsForFineCells = 8;
constexpr size_t kMinRowsToRotate = 256;
// Cells get kFineBits too if more than this many of the index's rows would share a typical cell,
// since each of them needs an exact distance. The estimate must rest on more than kMinNearPairs
// pairs.
constexpr double kCrowdedCell = 100;
constexpr double kMinNearPairs = 8;
// How many principal axes are coded, or two thirds of the dimensions if that is more. At 1,536
// dimensions, 512 axes needed sixteen times the exact distances of 1,024.
constexpr size_t kUsualAxes = 512;
// Limits the axes' size, since every insert and query multiplies by them and every connection reads
// them.
constexpr size_t kMaxAxisBytes = size_t{3} << 20;
// The columns of cells in each level; the last entry repeats. With its trailer each level is a
// power of two wide, so all fill whole pages when level 0 does. Level 0 was fitted to SIFT, where
// 12 coordinates read 8% fewer bytes than 16.
constexpr std::array<size_t, 5> kLevelColumns = {3, 3, 7, 7, 15};
// A row is left out of training if it is more than this many times as far from the centre as the
// 95th percentile.
constexpr double kOutlierFactor = 8;
// A search is assumed to read the coordinates that hold this fraction of the squared length.
constexpr double kSearchedShare = 0.7;
// A rotation is kept if it lowers search_cost() below this fraction of the original axes' cost.
constexpr double kMaxRotatedCost = 0.96;
// Ranges extend beyond the sample's, on each side, by this fraction: for usual and for fine cells.
constexpr double kRangeMargin = 0.03;
constexpr double kFineRangeMargin = 0.125;

// The most rows of the sample that each step of training uses.
constexpr size_t kMedianRows = 15;
constexpr size_t kMomentRows = 4096;
constexpr size_t kHeldOutRows = 512;
constexpr size_t kRangeRows = 8192;
constexpr size_t kNarrowingRows = 2048;
constexpr size_t kCrowdingQueries = 32;
constexpr size_t kCrowdingRows = 1024;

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
    return dimensions_ <= kMaxDimensionsForFineCells ? kFineBits : 8;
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

  // Fills keys_ with the sample less its outliers, a few of which would dominate the axes and
  // stretch the ranges. They are found by their distance from the median, which they cannot move.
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
      if (distances[i] <= kOutlierFactor * usual) keys_[kept++] = keys_[i];
    }
    keys_.resize(kept);
  }

  void centre_on_median(Model& model) {
    const size_t count = std::min(keys_.size(), kMedianRows);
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

  // Sets the centre, the scale, the radius and the order of the original dimensions. Translating
  // the rows would change inner products, so for them the centre stays at zero.
  void measure_dimensions(Model& model) {
    model.order.resize(dimensions_);
    std::iota(model.order.begin(), model.order.end(), 0);
    if (keys_.empty()) return;
    Vector<Moments> moments(dimensions_, host_);
    for (const Bytes key : span_of(keys_).first(std::min(keys_.size(), kMomentRows))) {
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

  // Divides `coordinates` coordinates among levels, or as many of them as fit kMaxCodeBytes.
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
    Projector(space_, model, keys.size(), host_).for_each(keys, Role::kRow, [&](const auto& row) {
      for (size_t i = 0; i < moments.size(); ++i) moments[i].add(row.values[i]);
    });
    return moments;
  }

  // Estimates how many coordinates a search reads of a typical row: the leading ones that hold
  // kSearchedShare of the squared length. If the coded ones hold less, the cost is that of all
  // dimensions, and more the greater the shortfall.
  double search_cost(const Model& model, std::span<const Bytes> keys) const {
    const Vector<Moments> moments = measure_coordinates(model, keys);
    const size_t coded = model.header.coordinates;
    double total = moments.back().squares;
    for (size_t i = 0; i < coded; ++i) total += moments[i].squares;
    double missing = kSearchedShare * total;
    for (size_t i = 0; i < coded; ++i) {
      missing -= moments[i].squares;
      if (missing <= 0) return static_cast<double>(i + 1);
    }
    return static_cast<double>(dimensions_) * (1 + missing / total);
  }

  // Rotates the model to the principal axes if that lowers search_cost() on held-out rows.
  void try_rotation(Model& model) {
    if (dimensions_ <= kMaxDimensionsForFineCells || keys_.size() < kMinRowsToRotate) return;
    // Finding the axes needs two matrices of floats and two of 16-bit integers: 12 bytes an
    // element.
    const size_t affordable = std::min(kMaxAxisBytes / (dimensions_ * sizeof(int16_t)),
                                       set_.memory_bytes / (dimensions_ * 3 * sizeof(float)));
    const size_t axes =
        std::min({dimensions_, std::max(kUsualAxes, dimensions_ / 48 * 32), keys_.size() / 2,
                  std::max(affordable / kTileColumns, size_t{1}) * kTileColumns});
    Model rotated(host_);
    rotated.header = model.header;
    rotated.centre = model.centre;
    plan_levels(rotated, axes);
    const auto held_out = span_of(keys_).last(std::min(keys_.size() / 4, kHeldOutRows));
    find_principal_axes(space_, span_of(keys_).first(keys_.size() - keys_.size() / 4),
                        set_.memory_bytes, rotated, host_);
    if (search_cost(rotated, held_out) < kMaxRotatedCost * search_cost(model, held_out))
      model = std::move(rotated);
  }

  static Interval range_between(double low, double high, unsigned bits, const Moments& moments) {
    return {static_cast<float>(low),
            static_cast<float>(std::max((high - low) / (1U << bits), 0x1p-60)),
            static_cast<float>(moments.deviation())};
  }

  // The sample's range with a margin, since later rows will reach a little beyond it.
  static Interval covering_range(const Moments& moments, unsigned bits) {
    const double margin =
        (moments.greatest - moments.least) * (bits > 8 ? kFineRangeMargin : kRangeMargin);
    return range_between(moments.least - margin, moments.greatest + margin, bits, moments);
  }

  void fit_ranges(Model& model) const {
    const size_t coded = model.header.coordinates;
    model.ranges.clear();
    if (keys_.empty()) {
      model.ranges.assign(coded + model.header.levels, Interval{0, 0x1p-60, 0});
      return;
    }
    const auto keys = span_of(keys_).last(std::min(keys_.size(), kRangeRows));
    const Vector<Moments> moments = measure_coordinates(model, keys);
    for (size_t i = 0; i < moments.size(); ++i) {
      model.ranges.push_back(
          covering_range(moments[i], i < coded ? model.header.bits : kResidualBits));
    }
    if (space_.is_isotropic() && model.header.bits < 8) narrow_ranges(model, span_of(moments));
  }

  // Whether many distinct rows are closer together than a cell is wide. That happens with tight
  // clusters, or when a few large values stretch the ranges.
  bool cells_are_crowded(const Model& model) {
    if (model.header.bits == kFineBits || model.code_bytes() > kMaxCodeBytes / 3) return false;
    Norm diagonal(Term::kGapSquares);
    for (size_t i = 0; i < model.header.coordinates; ++i) diagonal.add(model.ranges[i].step);
    const double near = diagonal.value() / 2 / model.header.scale;
    const auto queries = span_of(keys_).first(std::min(keys_.size() / 2, kCrowdingQueries));
    ByteVector copies(host_);
    for (const Bytes key : queries) append(copies, read(key));
    double pairs = 0;
    double near_pairs = 0;
    for (const Bytes key : span_of(keys_).last(std::min(keys_.size() / 2, kCrowdingRows))) {
      const Bytes row = read(key);
      for (size_t at = 0; at < copies.size(); at += row.size(), ++pairs) {
        const double distance = vector_distance(VectorDistance::kEuclidean, row,
                                                span_of(copies).subspan(at, row.size()));
        near_pairs += distance > 0 && distance < near ? 1 : 0;
      }
    }
    return near_pairs > kMinNearPairs &&
           near_pairs / pairs * static_cast<double>(set_.index_rows) > kCrowdedCell;
  }

  // With few cells, a narrower range gives finer cells and so less error, even though it clamps
  // extreme values. For each coordinate, tries several widths and keeps the one with the least
  // squared error.
  void narrow_ranges(Model& model, std::span<const Moments> moments) const {
    constexpr std::array kDeviations = {1.0, 1.6, 2.0, 2.7, 3.5, 5.0, 8.0, 100.0};
    const unsigned bits = model.header.bits;
    Vector<Interval> ranges(host_);
    for (const Moments& own : moments.first(model.header.coordinates)) {
      for (const double deviations : kDeviations) {
        const double half_width = deviations * own.deviation();
        ranges.push_back(range_between(std::max(own.least, own.mean() - half_width),
                                       std::min(own.greatest, own.mean() + half_width), bits, own));
      }
    }
    Vector<double> errors(ranges.size(), host_);
    const auto keys = span_of(keys_).last(std::min(keys_.size(), kNarrowingRows));
    Projector(space_, model, keys.size(), host_).for_each(keys, Role::kRow, [&](const auto& row) {
      for (size_t i = 0; i < ranges.size(); ++i) {
        const double value = row.values[i / kDeviations.size()];
        const double cell =
            std::clamp((value - ranges[i].low) / ranges[i].step, 0.0, (1U << bits) - 1.0);
        const double error = value - ranges[i].centre(static_cast<uint32_t>(cell));
        errors[i] += error * error;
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
