// Turns an embedded row into its code.
#pragma once

#include "sketch/beyond/embedding.h"

namespace metricdb::beyond {

class Encoder {
 public:
  Encoder(Space space, const Model& model, Host& host);

  // Returns whether the row fits the training.
  bool encode(const Embedding& row, uint8_t* code) const;

 private:
  // A range in the form that the inner loop wants.
  struct Cutter {
    double low;
    double high;
    double step;
    double cells_per_unit;
  };

  // How far values lie from what their cells say.
  struct Errors {
    Norm as_given;
    Norm as_clamped;
    Norm excess;  // beyond the ranges
  };

  uint32_t cut(size_t index, double value, unsigned bits, Errors& errors) const;
  ErrorCode choose_error(const Embedding& row, const Errors& errors) const;

  Space space_;
  const Model& model_;
  Vector<Cutter> cutters_;
};

}  // namespace metricdb::beyond
