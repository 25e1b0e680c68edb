// The query's key, prepared for computing distances and for sifting each model's codes.
#pragma once

#include <boost/container/flat_map.hpp>

#include "tree/search/prefetcher.h"
#include "tree/search/query.h"

namespace metricdb {

// The key, prepared for the regions of one model. An index has two while it is being recoded.
struct ModelQuery {
  // The levels to apply, in order.
  std::span<const uint8_t> levels() const {
    return sieve ? sieve->levels() : std::span<const uint8_t>{};
  }

  PageRef model;
  RegionLayout layout;
  const Triangle* triangle = nullptr;
  Owned<Sieve> sieve;  // none if there is no key
  Position position{};
  bool sieve_prefetches = false;                                  // see Prefetcher::share_with()
  double sieve_limit = std::numeric_limits<double>::quiet_NaN();  // what the sieve was last told
};

// As a Probe, it counts its calls and checks for cancellation.
class PreparedQuery final : public Probe {
 public:
  PreparedQuery(const Index& index, std::optional<Bytes> key, Prefetcher& prefetcher,
                SearchStats& stats);

  // Without a key, nothing may be measured.
  const std::optional<Bytes>& key() const { return key_; }

  double distance(Bytes key, double limit) override;
  size_t batch_size() const override { return probe_->batch_size(); }
  void distances(std::span<const Bytes> keys, double limit, double* results) override;

  // The result keeps its address.
  ModelQuery& for_model(const Meta& meta, PageRef model);

  // Returns the distance to the ball's centre, or nothing if that shows all of the ball to be
  // beyond the limit. The rule that shows it is credited with `rows`.
  std::optional<double> enter_ball(const Ball& ball, const Triangle& triangle, double limit,
                                   uint64_t rows);

 private:
  const Index& index_;
  std::optional<Bytes> key_;
  Prefetcher& prefetcher_;
  SearchStats& stats_;
  Owned<Probe> probe_;
  Vector<Owned<ModelQuery>> models_;
  boost::container::flat_map<PageRef, double, std::less<>, Allocator<std::pair<PageRef, double>>>
      to_centres_;
};

}  // namespace metricdb
