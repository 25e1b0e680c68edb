// What training learns: the coordinate system, and the grid of cells that quantises it.
#pragma once

#include "base/bytes.h"
#include "sketch/beyond/code.h"
#include "sketch/beyond/dense.h"

namespace metricdb::beyond {

// The range of one coordinate, divided into cells of equal width.
struct Interval {
  double centre(uint32_t cell) const { return low + (cell + 0.5) * step; }
  double high(unsigned bits) const { return low + static_cast<double>(step) * (1U << bits); }

  float low;
  float step;       // the width of a cell
  float deviation;  // the training rows' standard deviation
};

// Which coordinates a level holds, and where it lies in a code.
struct LevelLayout {
  size_t end() const { return first + count; }
  size_t trailer() const { return offset + columns * kColumnBytes; }

  size_t first;    // coordinate
  size_t count;    // of coordinates
  size_t offset;   // in bytes
  size_t columns;  // without the trailer
};

struct Model {
  // Stored first, followed by the arrays in the order of their declaration.
  struct Header {
    uint32_t dimensions;
    uint32_t coordinates;  // how many are coded
    uint32_t levels;
    uint16_t bits;  // of a cell number
    uint16_t rotated;
    double scale;      // brings the training rows within 1 of the centre
    double axis_unit;  // scales the stored axes to a matrix that lengthens no vector
    double radius;     // a training row's typical distance from the centre, after scaling
  };

  explicit Model(Host& host);

  // Throws if the bytes are damaged.
  static Model parse(ByteVector bytes, Host& host);
  ByteVector serialise(Host& host) const;

  // Sets the levels, given how many coordinates each has. Requires header.bits.
  void set_levels(std::span<const uint16_t> sizes);

  // The number of dimensions, in pairs, rounded up.
  size_t pairs() const { return (header.dimensions + 1) / 2; }
  size_t axis_blocks() const { return (header.coordinates + kAxisBlock - 1) / kAxisBlock; }
  size_t axis_bytes() const { return axis_blocks() * kAxisBlock * pairs() * 2 * sizeof(int16_t); }
  // 16-bit integers, as project() takes them.
  Bytes axes() const { return span_of(storage).last(header.rotated != 0 ? axis_bytes() : 0); }
  size_t code_bytes() const { return layouts.back().trailer() + sizeof(Trailer); }

  Header header{};
  Vector<LevelLayout> layouts;  // only their counts are stored, in 16 bits each
  Vector<float> centre;
  Vector<Interval> ranges;  // of each coordinate, then of each level's residual
  Vector<uint16_t> order;   // if not rotated: the dimensions by falling variance
  ByteVector storage;       // if rotated: a buffer whose last bytes are the axes
};
static_assert(sizeof(Model::Header) == 40 && sizeof(Interval) == 12);

}  // namespace metricdb::beyond
