#include "sketch/beyond/embedding.h"

#include "metric/vector_metric.h"

namespace metricdb::beyond {
namespace {

// Products of vectors with lengths between these neither overflow nor vanish in single precision.
constexpr double kShortestInSingle = 0x1p-50;
constexpr double kLongestInSingle = 0x1p60;

// Rounding to integers errs in proportion to a vector's length, so an outlier left where it is
// could not be ruled out. Training rows lie within 1.
constexpr double kBallRadius = 8;

// Sums up the dimensions that a level leaves out, in one number that differs between two vectors
// by no more than they do in those dimensions.
class Rest {
 public:
  explicit Rest(Space space) : space_(space), norm_(space.error_norm()) {}

  void add(double value) {
    norm_.add(value);
    sum_ += value;
  }

  double value() const {
    if (space_.distance == VectorDistance::kWeighted) return 0;  // any weight may be zero
    return is_sum() ? sum_ : norm_.value();
  }

  // A norm errs only in proportion to itself, which a range's slack covers. A sum can cancel.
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
  if (single && length_ > kLongestInSingle) return {};
  if (space_.is_inner_product() && role == Role::kRow) return key;
  if (length_ == 0 || (single && length_ < kShortestInSingle)) return {};
  scale_floats(key.data(), floats_.size(), 1 / length_, floats_.data());
  return buffer;
}

Embedder::Embedder(Space space, const Model& model, size_t most_keys, Host& host)
    : space_(space),
      model_(model),
      host_(host),
      reader_(space, model.header.dimensions, host),
      embeddings_(std::min(most_keys, kBatch), host),
      values_(host),
      integers_(host),
      products_(host) {
  const size_t batch = embeddings_.size();
  const size_t width = model.header.coordinates + model.header.levels;
  values_.resize(batch * width, kUninitialised);
  for (size_t i = 0; i < batch; ++i) embeddings_[i].values = {&values_[i * width], width};
  if (model.header.rotated != 0) {
    integers_.resize(batch * model.pairs() * 2);
    products_.resize(batch * model.axis_blocks() * kAxisBlock, kUninitialised);
  }
}

void Embedder::embed(std::span<const Bytes> keys, Role role) {
  host_.check_cancel();
  const bool rotated = model_.header.rotated != 0;
  std::array<Rounded, kBatch> rounded{};
  for (size_t i = 0; i < keys.size(); ++i) {
    const Bytes floats = reader_.read(keys[i], role);
    Embedding& embedding = embeddings_[i];
    embedding = {!floats.empty(), embedding.values, 0, reader_.length(), 0};
    if (!embedding.bounded) continue;
    if (rotated) {
      rounded[i] = round(floats, role, &integers_[i * model_.pairs() * 2], embedding);
    } else {
      reorder(floats, embedding);
    }
    if (space_.is_inner_product()) {
      // A product errs by the row's length times the query's error, and the query's error is this
      // same share of its length. So the row carries both, and the true distance's rounding too.
      const double share = space_.rounding(model_.header.dimensions) + 0x1p-20;
      embedding.error = 2.1 * embedding.error + share * distance_from_centre(floats);
    }
  }
  if (!rotated) return;
  project(integers_.data(), keys.size(), reinterpret_cast<const int16_t*>(model_.axes().data()),
          model_.axis_blocks(), model_.pairs(), products_.data());
  for (size_t i = 0; i < keys.size(); ++i) {
    finish_rotation(rounded[i], &products_[i * model_.axis_blocks() * kAxisBlock], embeddings_[i]);
  }
}

double Embedder::distance_from_centre(Bytes floats) const {
  const Bytes centre = bytes_of(model_.centre.data(), model_.centre.size());
  return vector_distance(VectorDistance::kEuclidean, floats, centre) * model_.header.scale;
}

void Embedder::reorder(Bytes floats, Embedding& embedding) const {
  const double scale = model_.header.scale;
  const auto coordinate = [&](size_t rank) {
    const size_t dimension = model_.order[rank];
    const double value = load<float>(floats.data() + dimension * sizeof(float));
    return (value - model_.centre[dimension]) * scale;
  };
  const size_t coded = model_.header.coordinates;
  Rest rest(space_);
  for (size_t rank = coded; rank < model_.order.size(); ++rank) rest.add(coordinate(rank));
  for (size_t level = model_.layouts.size(); level-- > 0;) {
    embedding.values[coded + level] = rest.value();
    const Layout layout = model_.layouts[level];
    for (size_t rank = layout.first; rank < layout.end(); ++rank) {
      rest.add(embedding.values[rank] = coordinate(rank));
    }
  }
  embedding.error = rest.error();
}

Embedder::Rounded Embedder::round(Bytes floats, Role role, int16_t* integers,
                                  Embedding& embedding) const {
  const size_t dimensions = model_.header.dimensions;
  const double length = distance_from_centre(floats);
  const double factor = length > 0 ? kIntegerLength * model_.header.scale / length : 0;
  const double squares =
      round_to_integers(floats.data(), model_.centre.data(), dimensions, factor, integers);
  if (!space_.is_inner_product()) embedding.overshoot = std::max(0.0, length - kBallRadius);
  const bool moved = role == Role::kRow && embedding.overshoot > 0;
  const double unit = (moved ? kBallRadius : length) / kIntegerLength;
  // Half a unit in each dimension. The further tenth covers cancellation in the rests.
  embedding.error = unit * (0.5 * std::sqrt(static_cast<double>(dimensions)) + 0.1);
  return {unit, squares};
}

void Embedder::finish_rotation(Rounded rounded, const int32_t* products,
                               Embedding& embedding) const {
  const double axis_unit = model_.header.axis_unit;
  double* rests = &embedding.values[model_.header.coordinates];
  uint64_t taken = 0;
  for (const Layout layout : model_.layouts) {
    for (size_t axis = layout.first; axis < layout.end(); ++axis) {
      taken += int64_t{products[axis]} * products[axis];
      embedding.values[axis] = products[axis] * (axis_unit * rounded.unit);
    }
    const double left = rounded.squares - static_cast<double>(taken) * axis_unit * axis_unit;
    *rests++ = std::sqrt(std::max(0.0, left)) * rounded.unit;
  }
}

}  // namespace metricdb::beyond
