#include "tree/search/searcher.h"

#include "tree/page/centre.h"

namespace metricdb {

Searcher::Searcher(const Index& index, const Query& query, bool measures, SearchStats& stats)
    : index(index),
      query(query),
      stats(stats),
      batch(query, index.host),
      counted_(*this),
      views_(index.host),
      to_centres_(Allocator<std::pair<PageRef, double>>(index.host)) {
  if (measures && query.key) probe_ = index.metric.probe(*query.key, index.host);
}

double Searcher::CountedProbe::distance(Bytes key, double limit) {
  owner.index.host.check_cancel();
  ++owner.stats.distance_calls;
  return owner.probe_->distance(key, limit);
}

void Searcher::CountedProbe::distances(std::span<const Bytes> keys, double limit, double* results) {
  owner.index.host.check_cancel();
  owner.stats.distance_calls += keys.size();
  owner.probe_->distances(keys, limit, results);
}

View& Searcher::view(const Meta& meta, PageRef model) {
  for (const Owned<View>& view : views_) {
    if (view->model == model) return *view;
  }
  const Sketch& sketch = index.sketch(meta, model);
  auto view = make_owned<View>(index.host, View{model, RegionLayout(sketch, index.filter_columns)});
  if (measures() && query.key) {
    if (sketch.has_expensive_distances()) view->triangle = &sketch.triangle();
    view->sieve = sketch.sieve(*query.key, counted_, index.host);
    view->paces = view->sieve->pace(prefetches);
    view->position = view->sieve->position();
  }
  return *views_.emplace_back(std::move(view));
}

TagMatch Searcher::match(const Entry& entry) const {
  TagMatch match = TagMatch::kAll;
  for (const TagFilter& filter : query.filters) {
    const TagRange range = entry.tags[filter.column];
    const auto least = std::ranges::lower_bound(filter.values, range.low);
    if (least == filter.values.end() || *least > range.high) return TagMatch::kNone;
    if (range.low != range.high) match = TagMatch::kSome;
  }
  return match;
}

bool Searcher::matches(const Row& row) const {
  return std::ranges::all_of(query.filters, [&](const TagFilter& filter) {
    return std::ranges::binary_search(filter.values, row.tag(filter.column));
  });
}

bool Searcher::passes_screen(RowId id) {
  RowFilter* screen = query.screen;
  if (screen == nullptr || (query.screens_first ? screen->is_wanted(id) : screen->seems_wanted(id)))
    return true;
  // Among many unwanted rows, the nearest wanted ones lie further out than shortcuts allow for.
  if (++unwanted_rows_ > query.expected_rows) shortcuts = {};
  return false;
}

std::optional<double> Searcher::enter(const Ball& ball, const Triangle& triangle, uint64_t rows) {
  auto own = to_centres_.find(ball.centre);
  if (own == to_centres_.end()) {
    own = to_centres_.emplace(ball.centre, distance_to_centre(index, counted_, ball.centre)).first;
  }
  const double distance = own->second;
  if (triangle.lower(distance, distance, 0, ball.radius) > batch.limit()) {
    stats.pruned_by_covering_radius += rows;
    return std::nullopt;
  }
  // The rival's distance is used if it is already known. It is not worth a call.
  const auto rival = to_centres_.find(ball.rival);
  if (rival != to_centres_.end() &&
      triangle.beyond_hyperplane(distance, rival->second, ball.lead) > batch.limit()) {
    stats.pruned_by_hyperplane += rows;
    return std::nullopt;
  }
  return distance;
}

}  // namespace metricdb
