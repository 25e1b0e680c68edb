// Computes a vector's Position: its leading coordinates, all scaled by one factor to fit a byte.
#pragma once

#include "sketch/beyond/model.h"

namespace metricdb::beyond {

class Positions {
 public:
  explicit Positions(const Model& model);

  Position of_code(const uint8_t* code) const;
  Position of_coordinates(std::span<const double> coordinates) const;

 private:
  // How one byte of a position is computed: origin + slope * cell, rounded down.
  struct ByteMapping {
    uint16_t coordinate;
    uint16_t column;  // the byte offset, in a code, of the column that holds the cell
    uint32_t shift;   // the cell's bit offset in that column
    float origin;
    float slope;
  };

  const Model& model_;
  size_t count_ = 0;
  std::array<ByteMapping, std::tuple_size_v<Position>> mappings_{};
};

}  // namespace metricdb::beyond
