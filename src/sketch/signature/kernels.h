// SIMD kernels that compute lower bounds from signatures. ../README.md says why the bounds hold.
#pragma once

#include <cstdint>

#include "sketch/sketch.h"

namespace metricdb {

// The formula that gives a bound from the two keys' sizes and two counts of bits: `missing`, which
// only the query has, and `extra`, which only the row has.
enum class SignatureRule : uint8_t { kLetters, kGrams, kJaccard, kHamming };

// A code is 32-bit words. The low bits of the first hold the key's size; the rest is the signature.
struct SignatureQuery {
  SignatureRule rule;
  uint32_t size_mask;
  uint32_t grams_per_edit;
  const uint32_t* words;  // the query's code
  float limit;
};

struct SignatureLevel {
  size_t first_word;
  size_t words;
  bool last;
};

// A Box: the range of the rows' sizes, and the AND and the OR of their leading words.
struct SignatureBox {
  static constexpr size_t kWords = 15;

  uint32_t min_size;
  uint32_t max_size;
  struct {
    uint32_t in_all;
    uint32_t in_any;
  } words[kWords];
};
static_assert(sizeof(SignatureBox) == sizeof(Box));

// As Sieve::sift().
size_t sift_signatures(const SignatureQuery& query, SignatureLevel level, const uint8_t* groups,
                       size_t count, GroupMask* alive, GroupState* states);

// As Sieve::bound_boxes(), using the first `words` words of each box.
void bound_signature_boxes(const SignatureQuery& query, size_t words, const uint8_t* boxes,
                           size_t stride, size_t count, float* bounds);

}  // namespace metricdb
