#include "sketch/text/text.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "sketch/pivot/pivot.h"
#include "sketch/signature/signature.h"
#include "sketch/text/combined.h"

namespace metricdb {
namespace {

// A model is this header, the first sketch's model, and for longer texts a gram signature's.
struct TextHeader {
  uint32_t first_bytes;
  uint32_t has_pivots;  // otherwise the first sketch is a letter signature
};

// These constants affect only speed and size. Those that name no data were chosen, not measured.

// Below this median length, an exact distance is cheaper than reading a gram signature.
constexpr double kMinLengthForGrams = 20;
// Pivots are tried from this median length up to half of kMaxPivotBytes. Longer keys are too slow
// as pivots, since a distance takes time in the square of the length.
constexpr double kMinLengthForPivots = 48;
constexpr size_t kMaxPivotBytes = 2048;
// The budget for choosing pivots, in cells of the edit distance's matrix.
constexpr double kTrainingCells = 3e9;
// Fitted to genes, where twice as many double the build and rule out only a fifth more of what is
// left.
constexpr size_t kTextPivots = 16;
// Pivots are chosen for a radius that holds at least this fraction of the rows, because genes are
// searched at radii far above the distance between a sample's nearest pairs.
constexpr double kPivotRadiusShare = 0.04;
// Pivots replace the letter signature if their mean bound, between kTestKeys keys, is kMinPivotGain
// times the signature's, plus kMinPivotGainPerCharacter for each character.
constexpr size_t kTestKeys = 24;
constexpr double kMinPivotGain = 1.25;
constexpr double kMinPivotGainPerCharacter = 1.0 / 32;

// The shortest gram length at which a text of `length` characters is unlikely to contain a given
// gram by chance.
uint8_t gram_for(const Features& letters, std::span<const Bytes> keys, double length) {
  std::array<double, 256> counts{};
  double total = 0;
  for (size_t i = 0; i < keys.size() && total < 1 << 16; ++i) {
    total +=
        static_cast<double>(letters.for_each(keys[i], [&](uint64_t id) { ++counts[id % 256]; }));
  }
  double collision_rate = 0;
  for (const double count : counts) collision_rate += count * count / std::max(1.0, total * total);
  uint8_t gram = 2;
  while (gram < 8 && length * std::pow(collision_rate, gram) > 0.5) ++gram;
  return gram;
}

// The mean of the lower bounds that a sketch gives between all pairs of `keys`. Greater is tighter.
double mean_bound(const Sketch& sketch, std::span<const Bytes> keys, const Metric& metric,
                  Host& host) {
  ByteVector code(sketch.code_bytes(), host);
  Vector<Box> boxes(host);
  for (const Bytes& key : keys) {
    sketch.encode({&key, 1}, code.data(), metric, host);
    const uint8_t* only = code.data();
    boxes.push_back(sketch.enclose_codes({&only, 1}));
  }
  Vector<float> bounds(keys.size(), host);
  double total = 0;
  for (const Bytes key : keys) {
    const Owned<Probe> probe = metric.probe(key, host);
    sketch.sieve(key, *probe, host)
        ->bound_boxes(boxes[0].data(), sizeof(Box), boxes.size(), bounds.data());
    for (const float bound : bounds) total += bound;
  }
  return total / static_cast<double>(keys.size() * keys.size());
}

// Pivots beat letters on texts that come in families, such as genes. They do not on unrelated ones.
bool pivots_are_better(const Sketch& pivots, const Sketch& letters, std::span<const Bytes> keys,
                       double length, const Metric& metric, Host& host) {
  // The last keys are the least likely to be pivots themselves.
  Vector<Bytes> test_keys(host);
  for (size_t i = keys.size(); i-- > 0 && test_keys.size() < kTestKeys;) {
    if (keys[i].size() <= kMaxPivotBytes) test_keys.push_back(keys[i]);
  }
  return mean_bound(pivots, span_of(test_keys), metric, host) >
         kMinPivotGain * mean_bound(letters, span_of(test_keys), metric, host) +
             length * kMinPivotGainPerCharacter;
}

TextHeader read_header(Bytes model) {
  if (model.size() < sizeof(TextHeader)) throw_corrupt("A text model is cut short.");
  const auto header = load<TextHeader>(model.data());
  if (header.first_bytes > model.size() - sizeof header)
    throw_corrupt("A text model is cut short.");
  return header;
}

}  // namespace

ByteVector TextFamily::train(const TrainingSet& set, const Metric& metric, Host& host) const {
  const Features letters{.kind = FeatureKind::kLetters, .charset = charset_};
  const auto length = static_cast<double>(median_size(letters, set.keys, host));
  ByteVector first = train_signature(letters, static_cast<size_t>(std::min(3 + length / 2, 32.0)),
                                     kMaxFirstLevelBytes, set.keys, host);
  TextHeader header{};

  const bool asked = set.options.pivots > 0;
  const bool affordable =
      std::ranges::any_of(set.keys, [](Bytes key) { return key.size() <= kMaxPivotBytes; });
  if (affordable && (asked || (length >= kMinLengthForPivots && length <= kMaxPivotBytes / 2.0))) {
    const PivotPolicy policy{.expensive = false,
                             .training_calls = static_cast<size_t>(
                                 std::clamp(kTrainingCells / (1 + length * length), 1e3, 2e4)),
                             .min_pivots = kTextPivots,
                             .max_pivots = kTextPivots,
                             .wanted_share = kPivotRadiusShare,
                             .max_key_bytes = kMaxPivotBytes};
    ByteVector model = train_pivots(set, metric, {.whole = true}, policy, host);
    const Owned<Sketch> pivots = open_pivots(span_of(model), host);
    if (!pivots->levels().empty() &&
        (asked || pivots_are_better(*pivots, *open_signature(span_of(first), host), set.keys,
                                    length, metric, host))) {
      first = std::move(model);
      header.has_pivots = 1;
    }
  }

  header.first_bytes = static_cast<uint32_t>(first.size());
  ByteVector model(host);
  append(model, bytes_of(&header));
  append(model, span_of(first));
  if (length >= kMinLengthForGrams) {
    Features grams = letters;
    grams.kind = FeatureKind::kGrams;
    grams.gram = gram_for(letters, set.keys, length);
    grams.grams_per_edit = grams.gram + (edits_ == Edits::kDamerau ? 1 : 0);
    const auto bytes = static_cast<size_t>(std::min<double>(4 + length / 2, kMaxLevelBytes));
    const ByteVector second = train_signature(grams, bytes, kMaxLevelBytes, set.keys, host);
    append(model, span_of(second));
  }
  return model;
}

ByteVector TextFamily::drop_keys(Bytes model, std::span<const size_t> which, Host& host) const {
  TextHeader header = read_header(model);
  const Bytes parts = model.subspan(sizeof header);
  const ByteVector first = without_keys(parts.first(header.first_bytes), which, host);
  const Bytes second = parts.subspan(header.first_bytes);
  header.first_bytes = static_cast<uint32_t>(first.size());
  ByteVector result(host);
  for (const Bytes part : {bytes_of(&header), span_of(first), second}) append(result, part);
  return result;
}

Owned<Sketch> TextFamily::open(ByteVector model, Host& host) const {
  const TextHeader header = read_header(span_of(model));
  const Bytes parts = span_of(model).subspan(sizeof header);
  const bool has_pivots = header.has_pivots != 0;
  Owned<Sketch> first =
      (has_pivots ? open_pivots : open_signature)(parts.first(header.first_bytes), host);
  if (header.first_bytes == parts.size()) return first;
  return combine_sketches(has_pivots ? "pivots and signature" : "signature", std::move(first),
                          open_signature(parts.subspan(header.first_bytes), host), host);
}

}  // namespace metricdb
