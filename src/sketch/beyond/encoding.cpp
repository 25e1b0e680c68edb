#include "sketch/beyond/encoding.h"

namespace metricdb::beyond {

// Both affect only speed, and were chosen, not measured.
// A row is coded as clamped if that divides its error by more than this.
constexpr double kMinClampGain = 4;
// A row is an outlier if it is outside the ranges by more than its quantisation error plus this
// fraction of the training rows' typical radius.
constexpr double kOutlierMargin = 0.25;

Encoder::Encoder(Space space, const Model& model, Host& host)
    : space_(space), model_(model), quantisers_(host) {
  quantisers_.reserve(model.ranges.size());
  for (const Interval& range : model.ranges) {
    const bool is_residual = quantisers_.size() >= model.header.coordinates;
    const double high = range.high(is_residual ? kResidualBits : model.header.bits);
    quantisers_.push_back({range.low, high, range.step, 1.0 / range.step});
  }
}

inline uint32_t Encoder::quantise(size_t index, double value, unsigned bits, Errors& errors) const {
  const Quantiser& quantiser = quantisers_[index];
  const double clamped = std::min(std::max(value, quantiser.low), quantiser.high);
  const auto cell = std::min(
      static_cast<int32_t>((clamped - quantiser.low) * quantiser.cells_per_unit), (1 << bits) - 1);
  const double centre = quantiser.low + (cell + 0.5) * quantiser.step;
  errors.as_given.add(value - centre);
  errors.as_clamped.add(clamped - centre);
  errors.excess.add(value - clamped);
  return cell;
}

ErrorCode Encoder::choose_error(const Projection& row, const Errors& errors) const {
  // These distances measure gaps to a cell's borders. The clamped value lies between those, so
  // there is no quantisation error to add.
  if (!space_.is_isotropic()) return ErrorCode::of(row.error, errors.excess.value() > 0);
  // A clamped row has a much weaker bound for queries outside the ranges, so only outliers are.
  const double as_given = errors.as_given.value();
  const double as_clamped = errors.as_clamped.value();
  const bool clamp =
      !space_.is_inner_product() && (row.overshoot > 0 || as_given > kMinClampGain * as_clamped);
  return ErrorCode::of(row.error + (clamp ? as_clamped : as_given), clamp);
}

bool Encoder::encode(const Projection& row, uint8_t* code) const {
  std::fill_n(code, model_.code_bytes(), 0);
  if (!row.bounded) {
    for (const LevelLayout& layout : model_.layouts) {
      store(code + layout.trailer(), Trailer{0, {ErrorCode::kInfinite}});
    }
    return true;  // not an outlier, since training again would not help
  }
  const unsigned bits = model_.header.bits;
  const Norm none = space_.error_norm();
  Errors so_far{none, none, none};
  Errors with_residual = so_far;
  size_t residual = model_.header.coordinates;
  for (const LevelLayout layout : model_.layouts) {
    for (size_t i = 0; i < layout.count; ++i) {
      const size_t index = layout.first + i;
      put_cell(code + layout.offset, i, bits, quantise(index, row.values[index], bits, so_far));
    }
    with_residual = so_far;
    const auto residual_cell = static_cast<uint16_t>(
        quantise(residual, row.values[residual], kResidualBits, with_residual));
    store(code + layout.trailer(), Trailer{residual_cell, choose_error(row, with_residual)});
    ++residual;
  }
  if (space_.distance == VectorDistance::kWeighted) {
    // A weighted query applies levels in any order, so each must carry the whole row's error.
    const Trailer whole{0, choose_error(row, so_far)};
    for (const LevelLayout& layout : model_.layouts) store(code + layout.trailer(), whole);
  }
  return with_residual.excess.value() <=
         model_.header.radius * kOutlierMargin + with_residual.as_clamped.value();
}

}  // namespace metricdb::beyond
