// Jaccard distance between sets of byte strings.
//
// A key is the distinct elements, shorter first and then in byte order, each after its length. A
// length below 255 is one byte; any other is 255 and then a uint32.
#pragma once

#include <cstdint>

#include "metric/metric.h"

namespace metricdb {

// Reads a key's elements in order. A damaged key ends early.
class SetReader {
 public:
  static constexpr uint8_t kLongElement = 255;

  explicit SetReader(Bytes key) : rest_(key) {}

  bool next(Bytes& element) {
    if (rest_.empty()) return false;
    size_t length = rest_[0];
    size_t header = 1;
    if (length == kLongElement && rest_.size() > sizeof(uint32_t)) {
      length = load<uint32_t>(rest_.data() + 1);
      header += sizeof(uint32_t);
    }
    if (length > rest_.size() - header) return false;
    element = rest_.subspan(header, length);
    rest_ = rest_.subspan(header + length);
    return true;
  }

 private:
  Bytes rest_;
};

// Makes a key of `elements`, which may have duplicates. Sorts them in place.
ByteVector set_key(std::span<Bytes> elements, Host& host);

// Encodes an integer as a set element, in as few bytes as it needs. The result points into
// `storage`.
Bytes integer_element(int64_t value, std::span<uint8_t, 8> storage);

// Stored models and codes depend on this hash, so changing it changes the format.
uint64_t hash_element(Bytes element);

class SetMetric final : public Metric {
 public:
  Owned<Probe> probe(Bytes query, Host& host) const override;
};

}  // namespace metricdb
