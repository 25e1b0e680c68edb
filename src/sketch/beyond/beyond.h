// The sketch for vectors, after the BeyOND method of Bernecker et al. README.md defines the terms
// of this folder and derives the bounds.
#pragma once

#include "sketch/beyond/space.h"
#include "sketch/sketch.h"

namespace metricdb::beyond {

class Family final : public SketchFamily {
 public:
  explicit Family(Space space) : space_(space) {}

  // Chosen, not measured.
  size_t sample_rows() const override { return 12288; }
  ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const override;
  Owned<Sketch> open(ByteVector model, Host& host) const override;

 private:
  Space space_;
};

}  // namespace metricdb::beyond
