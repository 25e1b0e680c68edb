#include "sketch/beyond/positions.h"

#include <algorithm>

namespace metricdb::beyond {
namespace {

uint8_t to_byte(double value) {
  return static_cast<uint8_t>(std::min(std::max(value, 0.0), 255.0));
}

}  // namespace

Positions::Positions(const Model& model) : model_(model) {
  const unsigned bits = model.header.bits;
  const size_t coordinates = std::min<size_t>(model.header.coordinates, mappings_.size());
  // One byte loses the precision of a 16-bit cell. If there is room, a coordinate gets several
  // bytes, each with a different rounding offset, which together resolve finer steps.
  const size_t copies = bits > 8 ? mappings_.size() / coordinates : 1;
  double widest = 0;
  for (size_t i = 0; i < coordinates; ++i) widest = std::max<double>(widest, model.ranges[i].step);
  const double scale = 255 / (widest * (1U << bits));
  for (const LevelLayout& layout : model.layouts) {
    for (size_t i = layout.first; i < std::min(layout.end(), coordinates); ++i) {
      const size_t bit = (i - layout.first) * bits;
      const double slope = model.ranges[i].step * scale;
      const double origin = 127.5 - slope * ((1U << bits) - 1) / 2;
      for (size_t copy = 0; copy < copies; ++copy) {
        const double phase = static_cast<double>(copy) / static_cast<double>(copies);
        mappings_[count_++] = {
            static_cast<uint16_t>(i),
            static_cast<uint16_t>(layout.offset + bit / kColumnBits * kColumnBytes),
            static_cast<uint32_t>(bit % kColumnBits), static_cast<float>(origin + phase),
            static_cast<float>(slope)};
      }
    }
  }
}

Position Positions::of_code(const uint8_t* code) const {
  const uint32_t mask = (1U << model_.header.bits) - 1;
  Position position{};
  for (size_t i = 0, count = count_; i < count; ++i) {
    const ByteMapping& mapping = mappings_[i];
    const uint32_t cell = load<uint32_t>(code + mapping.column) >> mapping.shift & mask;
    position[i] = static_cast<uint8_t>(mapping.origin + mapping.slope * static_cast<float>(cell));
  }
  return position;
}

Position Positions::of_coordinates(std::span<const double> coordinates) const {
  Position position{};
  for (size_t i = 0; i < count_; ++i) {
    const ByteMapping& mapping = mappings_[i];
    const Interval& range = model_.ranges[mapping.coordinate];
    const double cell = (coordinates[mapping.coordinate] - range.centre(0)) / range.step;
    position[i] = to_byte(mapping.origin + mapping.slope * cell);
  }
  return position;
}

}  // namespace metricdb::beyond
