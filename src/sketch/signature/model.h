// The stored form of a signature sketch: this header, then a hash table of `slots` FeatureSlots.
#pragma once

#include <cstdint>

#include "base/random.h"
#include "sketch/signature/features.h"

namespace metricdb {

struct SignatureHeader {
  uint16_t words;  // of 32 bits, in a code
  uint16_t first_level_words;
  uint16_t size_bits;         // the low bits of the first word
  uint16_t first_shared_bit;  // features that are not in the table share the bits from here on
  uint32_t slots;             // a power of two
  uint32_t usual_size;        // few trained keys were larger
  Features features;
};
static_assert(sizeof(SignatureHeader) == 148);

// Two features with one slot and tag are one feature to the sketch, which only weakens a bound.
struct FeatureSlot {
  uint16_t tag;  // 0 if the slot is free
  uint16_t bit;  // 0 for a feature that almost every key has: it would only fill a bit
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
