// Positions: the leading coordinates, all on one scale.
#pragma once

#include "sketch/beyond/model.h"

namespace metricdb::beyond {

class Positions {
 public:
  explicit Positions(const Model& model);

  Position of_code(const uint8_t* code) const;
  Position of_coordinates(std::span<const double> coordinates) const;

 private:
  // One byte of a position is origin + slope * cell, rounded down.
  struct Source {
    uint16_t coordinate;
    uint16_t column;  // the offset in a code of the column with its cell
    uint32_t shift;
    float origin;
    float slope;
  };

  const Model& model_;
  size_t count_ = 0;
  std::array<Source, std::tuple_size_v<Position>> sources_{};
};

}  // namespace metricdb::beyond
