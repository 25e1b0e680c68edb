// Chooses the sketch for an edit distance from the texts at hand.
#pragma once

#include "metric/edit.h"
#include "sketch/sketch.h"

namespace metricdb {

class TextFamily final : public SketchFamily {
 public:
  TextFamily(Edits edits, const Charset& charset) : edits_(edits), charset_(charset) {}

  size_t sample_rows() const override { return 4096; }
  ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const override;
  Owned<Sketch> open(ByteVector model, Host& host) const override;

 private:
  Edits edits_;
  Charset charset_;
};

}  // namespace metricdb
