// The stored form of a signature sketch: this header, then a hash table of `slots` FeatureSlots.
#pragma once

#include <cstdint>

#include "base/random.h"
#include "sketch/signature/features.h"

namespace metricdb {

struct SignatureHeader {
  uint16_t words;  // the size of a code, in 32-bit words
  uint16_t first_level_words;
  uint16_t size_bits;         // how many low bits of the first word hold the key's size
  uint16_t first_shared_bit;  // features not in the table are hashed to bits from here on
  uint32_t slots;             // a power of two
  uint32_t usual_size;        // the 99th percentile of the sampled keys' sizes
  Features features;
};
static_assert(sizeof(SignatureHeader) == 148);

// Maps a feature to its bit. Features with the same slot and tag share that bit, which weakens a
// bound but keeps it valid.
struct FeatureSlot {
  uint16_t tag;  // 0 if the slot is free
  uint16_t bit;  // 0 to ignore a feature that almost every key has; the size overwrites that bit
};

class FeatureHash {
 public:
  explicit FeatureHash(uint64_t feature) : hash_(scramble(feature + 1)) {}

  size_t slot(size_t slots) const { return hash_ & (slots - 1); }
  uint16_t tag() const { return static_cast<uint16_t>(hash_ >> 24) | 1; }
  size_t below(size_t count) const { return (hash_ >> 40) * count >> 24; }

 private:
  uint64_t hash_;
};

}  // namespace metricdb
