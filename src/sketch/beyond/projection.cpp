#include "sketch/beyond/projection.h"

#include "metric/vector_metric.h"

namespace metricdb::beyond {
namespace {

// Between these lengths, inner products neither overflow nor underflow in single precision.
constexpr double kMinLengthInSingle = 0x1p-50;
constexpr double kMaxLengthInSingle = 0x1p60;

// The error of rounding to integers grows with a vector's length, so a distant outlier would get
// too large an error ever to be ruled out. Rows are therefore pulled in to this radius. Training
// rows lie within 1; the factor was chosen, not measured.
constexpr double kBallRadius = 8;

// Reduces the dimensions after a level to one number. Two vectors' residuals differ by no more than
// their distance over those dimensions, so the residual can be treated as one more coordinate.
class Residual {
 public:
  explicit Residual(Space space) : space_(space), norm_(space.error_norm()) {}

  void add(double value) {
    norm_.add(value);
    sum_ += value;
  }

  double value() const {
    if (space_.distance == VectorDistance::kWeighted) return 0;  // any weight may be zero
    return is_sum() ? sum_ : norm_.value();
  }

  // The rounding error of value(). A norm's is relative, and the sieve's margins cover it. A sum
  // can cancel, so its error is bounded here.
  double error() const { return is_sum() ? norm_.value() * 0x1p-32 : 0; }

 private:
  bool is_sum() const { return !space_.is_isotropic() && space_.term() == Term::kGapSum; }

  Space space_;
  Norm norm_;
  double sum_ = 0;
};

}  // namespace

FloatReader::FloatReader(Space space, size_t dimensions, Host& host)
    : space_(space), floats_(dimensions, kUninitialised, host) {}

Bytes FloatReader::read(Bytes key, Role role) {
  require_key_size(key, floats_.size() * space_.element_bytes());
  const Bytes buffer = bytes_of(floats_.data(), floats_.size());
  if (space_.element == Element::kHalf) {
    widen_halves(key.data(), floats_.size(), floats_.data());
    key = buffer;
  }
  if (!all_finite(key)) return {};
  if (!space_.is_cosine() && !space_.is_inner_product()) return key;

  length_ = vector_length(key);
  const bool single = space_.arithmetic == Arithmetic::kSingle;
  if (single && length_ > kMaxLengthInSingle) return {};
  if (space_.is_inner_product() && role == Role::kRow) return key;
  if (length_ == 0 || (single && length_ < kMinLengthInSingle)) return {};
  scale_floats(key.data(), floats_.size(), 1 / length_, floats_.data());
  return buffer;
}

Projector::Projector(Space space, const Model& model, size_t max_keys, Host& host)
    : space_(space),
      model_(model),
      host_(host),
      reader_(space, model.header.dimensions, host),
      projections_(std::min(max_keys, kBatch), host),
      values_(host),
      integers_(host),
      products_(host) {
  const size_t batch = projections_.size();
  const size_t width = model.header.coordinates + model.header.levels;
  values_.resize(batch * width, kUninitialised);
  for (size_t i = 0; i < batch; ++i) projections_[i].values = {&values_[i * width], width};
  if (model.header.rotated != 0) {
    integers_.resize(batch * model.pairs() * 2);
    products_.resize(batch * model.axis_blocks() * kAxisBlock, kUninitialised);
  }
}

void Projector::project_batch(std::span<const Bytes> keys, Role role) {
  host_.check_cancel();
  const bool rotated = model_.header.rotated != 0;
  std::array<Rounded, kBatch> rounded{};
  for (size_t i = 0; i < keys.size(); ++i) {
    const Bytes floats = reader_.read(keys[i], role);
    Projection& projection = projections_[i];
    projection = {!floats.empty(), projection.values, 0, reader_.length(), 0};
    if (!projection.bounded) continue;
    if (rotated) {
      rounded[i] = round(floats, role, &integers_[i * model_.pairs() * 2], projection);
    } else {
      reorder(floats, projection);
    }
    if (space_.is_inner_product()) {
      // The query's rounding error changes a product by up to that error times the row's length.
      // Relative to its length, the query's error is the same as the row's. So the row's error is
      // doubled to stand for both, and also takes in the rounding of the exact distance.
      const double share = space_.rounding(model_.header.dimensions) + 0x1p-20;
      projection.error = 2.1 * projection.error + share * distance_from_centre(floats);
    }
  }
  if (!rotated) return;
  project(integers_.data(), keys.size(), reinterpret_cast<const int16_t*>(model_.axes().data()),
          model_.axis_blocks(), model_.pairs(), products_.data());
  for (size_t i = 0; i < keys.size(); ++i) {
    finish_rotation(rounded[i], &products_[i * model_.axis_blocks() * kAxisBlock], projections_[i]);
  }
}

double Projector::distance_from_centre(Bytes floats) const {
  const Bytes centre = bytes_of(model_.centre.data(), model_.centre.size());
  return vector_distance(VectorDistance::kEuclidean, floats, centre) * model_.header.scale;
}

void Projector::reorder(Bytes floats, Projection& projection) const {
  const double scale = model_.header.scale;
  const auto coordinate = [&](size_t rank) {
    const size_t dimension = model_.order[rank];
    const double value = load<float>(floats.data() + dimension * sizeof(float));
    return (value - model_.centre[dimension]) * scale;
  };
  const size_t coded = model_.header.coordinates;
  Residual residual(space_);
  for (size_t rank = coded; rank < model_.order.size(); ++rank) residual.add(coordinate(rank));
  for (size_t level = model_.layouts.size(); level-- > 0;) {
    projection.values[coded + level] = residual.value();
    const LevelLayout layout = model_.layouts[level];
    for (size_t rank = layout.first; rank < layout.end(); ++rank) {
      residual.add(projection.values[rank] = coordinate(rank));
    }
  }
  projection.error = residual.error();
}

Projector::Rounded Projector::round(Bytes floats, Role role, int16_t* integers,
                                    Projection& projection) const {
  const size_t dimensions = model_.header.dimensions;
  const double length = distance_from_centre(floats);
  const double factor = length > 0 ? kIntegerLength * model_.header.scale / length : 0;
  const double squares =
      round_to_integers(floats.data(), model_.centre.data(), dimensions, factor, integers);
  if (!space_.is_inner_product()) projection.overshoot = std::max(0.0, length - kBallRadius);
  const bool moved = role == Role::kRow && projection.overshoot > 0;
  const double unit = (moved ? kBallRadius : length) / kIntegerLength;
  // Rounding moves each dimension by up to half a unit. The extra tenth of a unit covers
  // cancellation when the residuals are computed.
  projection.error = unit * (0.5 * std::sqrt(static_cast<double>(dimensions)) + 0.1);
  return {unit, squares};
}

void Projector::finish_rotation(Rounded rounded, const int32_t* products,
                                Projection& projection) const {
  const double axis_unit = model_.header.axis_unit;
  double* residuals = &projection.values[model_.header.coordinates];
  uint64_t taken = 0;
  for (const LevelLayout layout : model_.layouts) {
    for (size_t axis = layout.first; axis < layout.end(); ++axis) {
      taken += int64_t{products[axis]} * products[axis];
      projection.values[axis] = products[axis] * (axis_unit * rounded.unit);
    }
    const double left = rounded.squares - static_cast<double>(taken) * axis_unit * axis_unit;
    *residuals++ = std::sqrt(std::max(0.0, left)) * rounded.unit;
  }
}

}  // namespace metricdb::beyond
