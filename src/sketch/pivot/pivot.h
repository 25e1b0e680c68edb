// The pivot sketch: a row's distances to a few chosen keys. It serves any metric.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// What is known of a distance that the sketch cannot look into.
struct MetricProperties {
  double relaxation = 1;    // d(x, y) <= relaxation * (d(x, z) + d(z, y))
  double tolerance = 0;     // its rounding error, as a share of the greatest distance in the data
  bool whole = false;       // every distance is an integer
  bool may_change = false;  // it is a function that a user can replace
};

struct PivotPolicy {
  bool expensive = true;  // a call costs more than reading a page
  size_t training_calls = 60000;
  size_t min_pivots = 6;
  size_t max_pivots = 80;
  double wanted_share = 0;  // of the rows, within the radius for which pivots are chosen, at least
  size_t max_key_bytes = size_t{64} << 10;  // longer keys take no part in training
};

// Refuses `metric` if the sample shows that it lacks the properties.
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
