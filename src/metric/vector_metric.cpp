#include "metric/vector_metric.h"

#include <algorithm>

#include "base/error.h"

namespace metricdb {
namespace {

class VectorProbe final : public Probe {
 public:
  VectorProbe(VectorDistance distance, VectorQuery query)
      : distance_(distance == VectorDistance::kWeighted && query.weights.empty()
                      ? VectorDistance::kEuclidean
                      : distance),
        query_(query) {}

  double distance(Bytes key, double /*limit*/) override {
    require_key_size(key, query_.point.size());
    return vector_distance(distance_, key, query_.point, query_.weights);
  }

 private:
  VectorDistance distance_;
  VectorQuery query_;
};

}  // namespace

VectorQuery VectorQuery::parse(Bytes query) {
  if (query.size() % 2 == 0) return {query, {}};
  const size_t half = query.size() / 2;
  return {query.first(half), query.subspan(half, half)};
}

void VectorQuery::write_weighted(Bytes point, Bytes weights, uint8_t* query) {
  *std::ranges::copy(weights, std::ranges::copy(point, query).out).out = 0;
}

void require_key_size(Bytes key, size_t bytes) {
  if (key.size() != bytes) throw_corrupt("A stored vector has the wrong number of dimensions.");
}

Owned<Probe> VectorMetric::probe(Bytes query, Host& host) const {
  return make_owned<VectorProbe>(host, distance_, VectorQuery::parse(query));
}

}  // namespace metricdb
