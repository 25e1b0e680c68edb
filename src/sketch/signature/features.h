// What a signature records of a key: a set of features, and a size.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "metric/bit_string.h"
#include "metric/charset.h"
#include "metric/set.h"

namespace metricdb {

enum class FeatureKind : uint8_t {
  kLetters,   // of a text: each (character, nth occurrence); the size is its length
  kGrams,     // of a text: each run of `gram` characters; the size is its length
  kElements,  // of a set key; the size is their number
  kOnes,      // of a bit string: the position of each one; the size is their number
  kBits,      // none: the signature is the bit string itself
};

// Models store this struct.
struct Features {
  // Calls visit(feature) for each feature, and returns the key's size. Grams may repeat.
  template <class Visit>
  size_t for_each(Bytes key, Visit visit) const {
    size_t size = 0;
    if (kind == FeatureKind::kLetters) {
      std::array<uint16_t, 256> seen{};
      charset.for_each(key, [&](uint32_t character) {
        const uint8_t letter = letter_of(character);
        visit(uint64_t{seen[letter]++} << 8 | letter);
        ++size;
      });
    } else if (kind == FeatureKind::kGrams) {
      // Zeros stand for the characters before the first.
      const uint64_t mask = ~uint64_t{0} >> (64 - 8 * gram);
      uint64_t window = 0;
      charset.for_each(key, [&](uint32_t character) {
        window = (window << 8 | letter_of(character)) & mask;
        visit(window);
        ++size;
      });
    } else if (kind == FeatureKind::kElements) {
      SetReader reader(key);
      for (Bytes element; reader.next(element); ++size) visit(hash_element(element));
    } else if (kind == FeatureKind::kOnes) {
      const Bytes bits = bits_of(key, layout);
      for (size_t at = 0; at < bits.size(); ++at) {
        for (unsigned rest = bits[at]; rest != 0; rest &= rest - 1, ++size) {
          visit(uint64_t{8} * at + std::countr_zero(rest));
        }
      }
    }
    return size;
  }

  // Hashes a character to a byte. Treating two characters as one can only lower an edit distance,
  // so bounds stay valid. Characters that are adjacent in an alphabet get different bytes.
  static uint8_t letter_of(uint32_t character) {
    if (character < 256) return static_cast<uint8_t>(character);
    return static_cast<uint8_t>(0x80 | (character + 64 * (character >> 8) + 29 * (character >> 9)));
  }

  FeatureKind kind = FeatureKind::kBits;
  BitLayout layout = BitLayout::kBytes;
  uint8_t gram = 1;            // characters in a gram, 1 to 8
  uint8_t grams_per_edit = 1;  // the most grams that one edit can destroy
  Charset charset;
};

}  // namespace metricdb
