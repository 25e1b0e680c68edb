// BeyOND: the sketch for vectors. README.md explains its bounds.
#pragma once

#include "sketch/beyond/space.h"
#include "sketch/sketch.h"

namespace metricdb::beyond {

class Family final : public SketchFamily {
 public:
  explicit Family(Space space) : space_(space) {}

  size_t sample_rows() const override { return 12288; }
  ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const override;
  Owned<Sketch> open(ByteVector model, Host& host) const override;

 private:
  Space space_;
};

}  // namespace metricdb::beyond
