#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "sketch/signature/model.h"
#include "sketch/signature/signature.h"

namespace metricdb {
namespace {

// The constants in this file affect only speed and size. They were chosen, not measured.

// These limit the time and memory of training, however long the keys.
constexpr size_t kSampleBytes = size_t{4} << 20;
constexpr size_t kSampleFeatures = size_t{128} << 10;
constexpr size_t kMaxFeaturesPerKey = 4096;
// The model's hash table lists at most this many features. It has no probing, so it is kept sparse.
constexpr size_t kMaxListedFeatures = 1024;
constexpr size_t kSlotsPerFeature = 16;
// With this much signature for each element, the bits of two unrelated sets seldom collide.
constexpr size_t kBytesPerElement = 2;

// The first keys, up to about kSampleBytes.
std::span<const Bytes> limit_sample(std::span<const Bytes> keys) {
  size_t count = 1;
  for (size_t bytes = keys[0].size(); count < keys.size() && bytes < kSampleBytes; ++count) {
    bytes += keys[count].size();
  }
  return keys.first(count);
}

struct FeatureCounts {
  struct Feature {
    uint64_t id;
    size_t keys;  // how many sampled keys have it
  };

  explicit FeatureCounts(Host& host) : features(host), sizes(host) {}

  Vector<Feature> features;  // commonest first
  Vector<size_t> sizes;      // ascending
};

FeatureCounts count_features(const Features& features, std::span<const Bytes> keys, Host& host) {
  FeatureCounts counts(host);
  Vector<uint64_t> all(host);
  for (const Bytes key : limit_sample(keys)) {
    if (all.size() >= kSampleFeatures) break;
    host.check_cancel();
    const auto start = static_cast<ptrdiff_t>(all.size());
    const size_t max_size = all.size() + kMaxFeaturesPerKey;
    counts.sizes.push_back(features.for_each(key, [&](uint64_t id) {
      if (all.size() < max_size) all.push_back(id);
    }));
    std::sort(all.begin() + start, all.end());
    all.erase(std::unique(all.begin() + start, all.end()), all.end());
  }
  std::sort(counts.sizes.begin(), counts.sizes.end());
  std::sort(all.begin(), all.end());
  for (const uint64_t id : all) {
    if (counts.features.empty() || counts.features.back().id != id)
      counts.features.push_back({id, 0});
    ++counts.features.back().keys;
  }
  std::sort(counts.features.begin(), counts.features.end(), [](const auto& a, const auto& b) {
    return std::pair(b.keys, a.id) < std::pair(a.keys, b.id);
  });
  return counts;
}

// Maps features to bits so that all bits are set about equally often, which makes bounds tightest.
// Features are taken commonest first. One that is at least as frequent as an average bit gets a bit
// of its own; any other goes to the shared bit with the least load. Features that are too rare to
// be listed are hashed to the shared bits when a key is encoded.
void assign_bits(const FeatureCounts& counts, SignatureHeader& header, Vector<FeatureSlot>& table,
                 Host& host) {
  const size_t keys = counts.sizes.size();
  const size_t end_bit = size_t{32} * header.words;
  const size_t listed = std::min(counts.features.size(), kMaxListedFeatures);
  table.resize(std::bit_ceil(kSlotsPerFeature * std::max<size_t>(listed, 1)));
  // A feature that nearly every key has tells keys apart too seldom to deserve a bit.
  const auto is_universal = [&](const FeatureCounts::Feature& feature) {
    return keys >= 32 && feature.keys > keys - keys / 16 &&
           header.features.kind != FeatureKind::kElements;
  };
  size_t unassigned = 0;
  for (const auto& feature : counts.features)
    unassigned += is_universal(feature) ? 0 : feature.keys;

  size_t shared = header.size_bits;
  Vector<size_t> loads(end_bit, host);
  for (const auto& feature : span_of(counts.features).first(listed)) {
    const FeatureHash hash(feature.id);
    FeatureSlot& slot = table[hash.slot(table.size())];
    if (slot.tag != 0) continue;
    slot.tag = hash.tag();
    if (is_universal(feature)) continue;
    const size_t open_bits = end_bit - shared;
    if (feature.keys * open_bits >= unassigned && open_bits > end_bit / 8) {
      slot.bit = static_cast<uint16_t>(shared++);
      unassigned -= feature.keys;
    } else {
      const auto emptiest =
          std::min_element(loads.begin() + static_cast<ptrdiff_t>(shared), loads.end());
      *emptiest += feature.keys;
      slot.bit = static_cast<uint16_t>(emptiest - loads.begin());
    }
  }
  header.first_shared_bit = static_cast<uint16_t>(shared);
  header.slots = static_cast<uint32_t>(table.size());
}

uint16_t size_bits_for(FeatureKind kind, size_t usual_size) {
  if (kind == FeatureKind::kBits) return 0;
  // Jaccard's bound needs the exact size, and no key has 2^24 features. A text's length may
  // saturate.
  if (kind == FeatureKind::kElements || kind == FeatureKind::kOnes) return 24;
  return static_cast<uint16_t>(std::clamp<size_t>(std::bit_width(usual_size) + 1, 6, 24));
}

}  // namespace

ByteVector train_signature(const Features& features, size_t code_bytes, size_t first_level_bytes,
                           std::span<const Bytes> keys, Host& host) {
  const FeatureCounts counts = count_features(features, keys, host);
  const size_t usual_size = counts.sizes[counts.sizes.size() * 99 / 100];
  SignatureHeader header{};
  header.words =
      static_cast<uint16_t>((std::clamp<size_t>(code_bytes, 8, kMaxSignatureBytes) + 3) / 4);
  header.first_level_words = std::min(header.words, static_cast<uint16_t>(first_level_bytes / 4));
  header.size_bits = size_bits_for(features.kind, usual_size);
  header.usual_size = static_cast<uint32_t>(usual_size);
  header.features = features;
  Vector<FeatureSlot> table(host);
  assign_bits(counts, header, table, host);

  ByteVector model(host);
  append(model, bytes_of(&header));
  append(model, bytes_of(table.data(), table.size()));
  return model;
}

size_t median_size(const Features& features, std::span<const Bytes> keys, Host& host) {
  Vector<size_t> sizes(host);
  for (const Bytes key : limit_sample(keys))
    sizes.push_back(features.for_each(key, [](uint64_t) {}));
  std::sort(sizes.begin(), sizes.end());
  return sizes[sizes.size() / 2];
}

size_t SignatureFamily::sample_rows() const {
  return features_.kind == FeatureKind::kBits ? 1 : 4096;
}

ByteVector SignatureFamily::train(const TrainingSet& set, const Metric& /*metric*/,
                                  Host& host) const {
  const size_t string_bytes = bits_of(set.keys[0], features_.layout).size();
  size_t bytes = string_bytes;
  if (features_.kind != FeatureKind::kBits) {
    bytes = 8 + kBytesPerElement * median_size(features_, set.keys, host);
    if (features_.kind == FeatureKind::kOnes) bytes = std::min(bytes, 4 + string_bytes);
  }
  return train_signature(features_, bytes, kMaxFirstLevelBytes, set.keys, host);
}

Owned<Sketch> SignatureFamily::open(ByteVector model, Host& host) const {
  return open_signature(span_of(model), host);
}

}  // namespace metricdb
