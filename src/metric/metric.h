// The true distance of an operator class, over keys as the index stores them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/bytes.h"
#include "base/host.h"

namespace metricdb {

struct AxiomViolation;

inline constexpr size_t kMaxBatchKeys = 16;

// One query, prepared for measuring against many keys.
class Probe {
 public:
  virtual ~Probe() = default;

  // The SQL function's result, bit for bit, if that is NaN or at most `limit`. Otherwise any
  // value above `limit` that is not above the true distance.
  // No page is locked during the call, so it may be slow, run users' code and throw.
  // A damaged key may give any number or an Error, but never a crash.
  virtual double distance(Bytes key, double limit) = 0;

  // How many keys are quicker to measure together than one by one; at most kMaxBatchKeys.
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

  // What all keys of one index must share, such as a vector's dimension; 0 if there is nothing.
  virtual uint32_t shape(Bytes /*key*/) const { return 0; }
  // The shape of the keys that `query` can be compared with.
  virtual uint32_t query_shape(Bytes query) const { return shape(query); }
  // What a shape counts, for messages.
  virtual const char* shape_unit() const { return "dimensions"; }

  // Throws an Error that puts the violation into words, if this metric can print its keys.
  virtual void explain(const AxiomViolation& /*violation*/) const {}
};

}  // namespace metricdb
