// Quantises a row's Projection into its code.
#pragma once

#include "sketch/beyond/projection.h"

namespace metricdb::beyond {

class Encoder {
 public:
  Encoder(Space space, const Model& model, Host& host);

  // Returns false if the row is an outlier: it lies far outside the trained ranges.
  bool encode(const Projection& row, uint8_t* code) const;

 private:
  // One of Model::ranges, with what the inner loop needs computed beforehand.
  struct Quantiser {
    double low;
    double high;
    double step;
    double cells_per_unit;
  };

  // Distances accumulated over the coordinates so far.
  struct Errors {
    Norm as_given;    // from the values to their cells' centres
    Norm as_clamped;  // the same, after clamping the values to their ranges
    Norm excess;      // from the values to their ranges
  };

  uint32_t quantise(size_t index, double value, unsigned bits, Errors& errors) const;
  ErrorCode choose_error(const Projection& row, const Errors& errors) const;

  Space space_;
  const Model& model_;
  Vector<Quantiser> quantisers_;
};

}  // namespace metricdb::beyond
