// The sketches for edit distances. Training chooses among letter signatures, gram signatures and
// pivots, by the length of the texts and by how they cluster; see ../README.md.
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
  ByteVector drop_keys(Bytes model, std::span<const size_t> which, Host& host) const override;

 private:
  Edits edits_;
  Charset charset_;
};

}  // namespace metricdb
