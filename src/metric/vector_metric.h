// The metrics on vectors. A key is its elements end to end, as finite floats.
#pragma once

#include "metric/metric.h"
#include "metric/vector_distance.h"

namespace metricdb {

// A query has the same form as a key. A kWeighted query may instead be a point, then a weight for
// each dimension, then one more byte: its odd length tells the two forms apart.
struct VectorQuery {
  static VectorQuery parse(Bytes query);
  static size_t weighted_bytes(size_t point_bytes) { return 2 * point_bytes + 1; }
  static void write_weighted(Bytes point, Bytes weights, uint8_t* query);

  Bytes point;
  Bytes weights;  // empty if all are 1
};

// Reports a damaged index if a stored key does not have the expected size.
void require_key_size(Bytes key, size_t bytes);

class VectorMetric final : public Metric {
 public:
  explicit VectorMetric(VectorDistance distance) : distance_(distance) {}

  Owned<Probe> probe(Bytes query, Host& host) const override;
  uint32_t shape(Bytes key) const override { return key.size() / sizeof(float); }
  uint32_t query_shape(Bytes query) const override {
    return shape(VectorQuery::parse(query).point);
  }

 private:
  VectorDistance distance_;
};

}  // namespace metricdb
