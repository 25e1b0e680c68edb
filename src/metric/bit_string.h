// Hamming and Jaccard distances between bit strings of one length.
#pragma once

#include <cstdint>

#include "metric/metric.h"

namespace metricdb {

enum class BitLayout : uint8_t {
  kBytes,    // the key is the bits
  kCounted,  // PostgreSQL's `bit` less its varlena header: an int32 of length, then padded bits
};

// The bits of a key.
inline Bytes bits_of(Bytes key, BitLayout layout) {
  return layout == BitLayout::kBytes ? key : key.subspan(std::min(key.size(), sizeof(uint32_t)));
}

struct BitCounts {
  uint64_t both = 0;
  uint64_t either = 0;
};

// Requires equal sizes.
BitCounts count_bits(Bytes a, Bytes b);

// Uses a single division, so that 3 / 10 equals the literal 0.3; 1 - 7 / 10 would not. Two empty
// sets are at distance 0.
inline double jaccard_distance(uint64_t both, uint64_t either) {
  return either == 0 ? 0 : static_cast<double>(either - both) / static_cast<double>(either);
}

inline double hamming_of(BitCounts counts) {
  return static_cast<double>(counts.either - counts.both);
}
inline double jaccard_of(BitCounts counts) { return jaccard_distance(counts.both, counts.either); }

class BitStringMetric final : public Metric {
 public:
  using Formula = double (*)(BitCounts);

  BitStringMetric(BitLayout layout, Formula formula) : layout_(layout), formula_(formula) {}

  // Throws if the lengths differ.
  double distance(Bytes a, Bytes b) const;

  Owned<Probe> probe(Bytes query, Host& host) const override;
  uint32_t shape(Bytes key) const override;
  const char* shape_unit() const override {
    return layout_ == BitLayout::kBytes ? "bytes" : "bits";
  }

 private:
  BitLayout layout_;
  Formula formula_;
};

}  // namespace metricdb
