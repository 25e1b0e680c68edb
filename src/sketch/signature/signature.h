// The signature sketch. A code is the key's size, and a bitmap in which each of its features sets
// one bit, as in a Bloom filter with one hash function.
#pragma once

#include "sketch/signature/features.h"
#include "sketch/sketch.h"

namespace metricdb {

inline constexpr size_t kMaxSignatureBytes = 256;

// Returns a model whose codes have about `code_bytes`, in which the features that are common in
// `keys` get bits of their own.
ByteVector train_signature(const Features& features, size_t code_bytes, size_t first_level_bytes,
                           std::span<const Bytes> keys, Host& host);

Owned<Sketch> open_signature(Bytes model, Host& host);

// The median size of the first keys, as `features` counts it.
size_t median_size(const Features& features, std::span<const Bytes> keys, Host& host);

// Signatures for keys that are sets or bit strings.
class SignatureFamily final : public SketchFamily {
 public:
  static SignatureFamily for_hamming(BitLayout layout) { return {FeatureKind::kBits, layout}; }
  // Serves any distance that is never below Jaccard's.
  static SignatureFamily for_jaccard(BitLayout layout) { return {FeatureKind::kOnes, layout}; }
  static SignatureFamily for_sets() { return {FeatureKind::kElements, BitLayout::kBytes}; }

  size_t sample_rows() const override;
  ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const override;
  Owned<Sketch> open(ByteVector model, Host& host) const override;

 private:
  SignatureFamily(FeatureKind kind, BitLayout layout) {
    features_.kind = kind;
    features_.layout = layout;
  }

  Features features_;
};

}  // namespace metricdb
