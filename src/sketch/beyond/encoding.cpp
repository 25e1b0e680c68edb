#include "sketch/beyond/encoding.h"

namespace metricdb::beyond {

Encoder::Encoder(Space space, const Model& model, Host& host)
    : space_(space), model_(model), cutters_(host) {
  cutters_.reserve(model.ranges.size());
  for (const Interval& range : model.ranges) {
    const bool is_rest = cutters_.size() >= model.header.coordinates;
    const double high = range.high(is_rest ? kRestBits : model.header.bits);
    cutters_.push_back({range.low, high, range.step, 1.0 / range.step});
  }
}

inline uint32_t Encoder::cut(size_t index, double value, unsigned bits, Errors& errors) const {
  const Cutter& cutter = cutters_[index];
  const double clamped = std::min(std::max(value, cutter.low), cutter.high);
  const auto cell = std::min(static_cast<int32_t>((clamped - cutter.low) * cutter.cells_per_unit),
                             (1 << bits) - 1);
  const double centre = cutter.low + (cell + 0.5) * cutter.step;
  errors.as_given.add(value - centre);
  errors.as_clamped.add(clamped - centre);
  errors.excess.add(value - clamped);
  return cell;
}

ErrorCode Encoder::choose_error(const Embedding& row, const Errors& errors) const {
  // A cell contains its clamped value, so bounds that use a cell's borders need no more.
  if (!space_.is_isotropic()) return ErrorCode::of(row.error, errors.excess.value() > 0);
  // Calling a row clamped costs it dearly with queries outside the ranges, so it is for outliers.
  const double as_given = errors.as_given.value();
  const double as_clamped = errors.as_clamped.value();
  const bool clamp = !space_.is_inner_product() && (row.overshoot > 0 || as_given > 4 * as_clamped);
  return ErrorCode::of(row.error + (clamp ? as_clamped : as_given), clamp);
}

bool Encoder::encode(const Embedding& row, uint8_t* code) const {
  std::fill_n(code, model_.code_bytes(), 0);
  if (!row.bounded) {
    for (const Layout& layout : model_.layouts) {
      store(code + layout.trailer(), Trailer{0, {ErrorCode::kInfinite}});
    }
    return true;  // no training would serve it better
  }
  const unsigned bits = model_.header.bits;
  const Norm none = space_.error_norm();
  Errors so_far{none, none, none};
  Errors with_rest = so_far;
  size_t rest = model_.header.coordinates;
  for (const Layout layout : model_.layouts) {
    for (size_t i = 0; i < layout.count; ++i) {
      const size_t index = layout.first + i;
      put_cell(code + layout.offset, i, bits, cut(index, row.values[index], bits, so_far));
    }
    with_rest = so_far;
    const auto rest_cell = static_cast<uint16_t>(cut(rest, row.values[rest], kRestBits, with_rest));
    store(code + layout.trailer(), Trailer{rest_cell, choose_error(row, with_rest)});
    ++rest;
  }
  if (space_.distance == VectorDistance::kWeighted) {
    // Its levels are applied in any order, so each speaks for the whole row.
    const Trailer whole{0, choose_error(row, so_far)};
    for (const Layout& layout : model_.layouts) store(code + layout.trailer(), whole);
  }
  return with_rest.excess.value() <= model_.header.radius / 4 + with_rest.as_clamped.value();
}

}  // namespace metricdb::beyond
