// The pivot sketch: a code is the key's distances to a few chosen keys, the pivots. It relies only
// on the triangle inequality, so it works for any metric.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// What the author of a distance function declares about it.
struct MetricProperties {
  double relaxation = 1;    // d(x, y) <= relaxation * (d(x, z) + d(z, y))
  double tolerance = 0;     // its rounding error, as a share of the greatest distance in the data
  bool whole = false;       // every distance is an integer
  bool may_change = false;  // it is a function that a user can replace
};

// Limits for choosing pivots. The defaults are for users' metrics. `max_pivots` was raised above 64
// for users' edit distances; the others were chosen, not measured.
struct PivotPolicy {
  bool expensive = true;          // a call costs more than reading a page
  size_t training_calls = 60000;  // the most distances that training computes
  size_t min_pivots = 6;
  size_t max_pivots = 80;
  double wanted_share = 0;  // choose pivots for a radius that holds at least this fraction of rows
  size_t max_key_bytes = size_t{64} << 10;  // longer keys take no part in training
};

// Returns a model. Throws if the sample shows that `metric` does not have the declared properties.
ByteVector train_pivots(const TrainingSet& set, const Metric& metric,
                        const MetricProperties& properties, const PivotPolicy& policy, Host& host);

Owned<Sketch> open_pivots(Bytes model, Host& host);

// The model that SketchFamily::drop_keys() leaves.
ByteVector without_keys(Bytes model, std::span<const size_t> which, Host& host);

class PivotFamily : public SketchFamily {
 public:
  explicit PivotFamily(MetricProperties properties) : properties_(properties) {}

  size_t sample_rows() const override { return 1024; }

  ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const override {
    return train_pivots(set, metric, properties_, {}, host);
  }

  Owned<Sketch> open(ByteVector model, Host& host) const override {
    return open_pivots(span_of(model), host);
  }

  ByteVector drop_keys(Bytes model, std::span<const size_t> which, Host& host) const override {
    return without_keys(model, which, host);
  }

 private:
  MetricProperties properties_;
};

}  // namespace metricdb
