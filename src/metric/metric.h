// An operator class's exact distance, computed on keys in the form that the index stores.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/bytes.h"
#include "base/host.h"

namespace metricdb {

struct AxiomViolation;

// The most keys that Probe::distances() takes in one call.
inline constexpr size_t kMaxBatchKeys = 16;

// One query, prepared for computing its exact distance to many keys.
class Probe {
 public:
  virtual ~Probe() = default;

  // Returns the SQL function's result, bit for bit, if that is NaN or at most `limit`. Otherwise it
  // may stop early, and returns a lower bound on the distance that is above `limit`.
  // No page is locked during the call, so it may be slow, run users' code and throw.
  // A damaged key may give any number or an Error, but never a crash.
  virtual double distance(Bytes key, double limit) = 0;

  // How many keys to pass to distances() at once, up to kMaxBatchKeys; 1 if batches gain nothing.
  virtual size_t batch_size() const { return 1; }
  // distance() for each of at most batch_size() keys.
  virtual void distances(std::span<const Bytes> keys, double limit, double* results) {
    for (const Bytes key : keys) *results++ = distance(key, limit);
  }

  // The same for any number of keys.
  void measure_all(std::span<const Bytes> keys, double limit, double* results, Host& host) {
    for (size_t at = 0, step = batch_size(); at < keys.size(); at += step) {
      host.check_cancel();
      distances(keys.subspan(at, std::min(step, keys.size() - at)), limit, results + at);
    }
  }
};

class Metric {
 public:
  virtual ~Metric() = default;

  // `query` outlives the probe. A key is always a valid query.
  virtual Owned<Probe> probe(Bytes query, Host& host) const = 0;

  // A size that all keys of one index must share, such as a vector's dimensions or a hash's bits.
  // It is 0 if keys may have any size.
  virtual uint32_t shape(Bytes /*key*/) const { return 0; }
  // The shape of the keys that `query` can be compared with.
  virtual uint32_t query_shape(Bytes query) const { return shape(query); }
  // The unit of shape(), for error messages.
  virtual const char* shape_unit() const { return "dimensions"; }

  // Bytes that are equal for any two keys made from the same value. Valid until the next call.
  virtual Bytes canonical_form(Bytes key) const { return key; }

  // Throws an Error that shows the offending keys. A metric that cannot print its keys just
  // returns.
  virtual void explain(const AxiomViolation& /*violation*/) const {}
};

}  // namespace metricdb
