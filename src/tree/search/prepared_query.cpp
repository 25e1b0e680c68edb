#include "tree/search/prepared_query.h"

#include "tree/page/centre.h"

namespace metricdb {

PreparedQuery::PreparedQuery(const Index& index, std::optional<Bytes> key, Prefetcher& prefetcher,
                             SearchStats& stats)
    : index_(index),
      key_(key),
      prefetcher_(prefetcher),
      stats_(stats),
      models_(index.host),
      to_centres_(Allocator<std::pair<PageRef, double>>(index.host)) {
  if (key) probe_ = index.metric.probe(*key, index.host);
}

double PreparedQuery::distance(Bytes key, double limit) {
  index_.host.check_cancel();
  ++stats_.distance_calls;
  return probe_->distance(key, limit);
}

void PreparedQuery::distances(std::span<const Bytes> keys, double limit, double* results) {
  index_.host.check_cancel();
  stats_.distance_calls += keys.size();
  probe_->distances(keys, limit, results);
}

ModelQuery& PreparedQuery::for_model(const Meta& meta, PageRef model) {
  for (const Owned<ModelQuery>& known : models_) {
    if (known->model == model) return *known;
  }
  const Sketch& sketch = index_.sketch(meta, model);
  auto made = make_owned<ModelQuery>(index_.host,
                                     ModelQuery{model, RegionLayout(sketch, index_.tag_columns)});
  if (key_) {
    if (sketch.has_expensive_distances()) made->triangle = &sketch.triangle();
    made->sieve = sketch.sieve(*key_, *this, index_.host);
    made->position = made->sieve->position();
    made->sieve_prefetches = prefetcher_.share_with(*made->sieve);
  }
  return *models_.emplace_back(std::move(made));
}

std::optional<double> PreparedQuery::enter_ball(const Ball& ball, const Triangle& triangle,
                                                double limit, uint64_t rows) {
  auto own = to_centres_.find(ball.centre);
  if (own == to_centres_.end()) {
    own = to_centres_.emplace(ball.centre, distance_to_centre(index_, *this, ball.centre)).first;
  }
  const double distance = own->second;
  if (triangle.lower(distance, distance, 0, ball.radius) > limit) {
    stats_.pruned_by_covering_radius += rows;
    return std::nullopt;
  }
  // The rival's distance is used if it is already known. It is not worth a call.
  const auto rival = to_centres_.find(ball.rival);
  if (rival != to_centres_.end() &&
      triangle.beyond_hyperplane(distance, rival->second, ball.lead) > limit) {
    stats_.pruned_by_hyperplane += rows;
    return std::nullopt;
  }
  return distance;
}

}  // namespace metricdb
