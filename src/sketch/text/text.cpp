#include "sketch/text/text.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "sketch/pivot/pivot.h"
#include "sketch/signature/signature.h"
#include "sketch/text/layered.h"

namespace metricdb {
namespace {

// A model is this header, the first sketch's model, and for longer texts a gram signature's.
struct TextHeader {
  uint32_t first_bytes;
  uint32_t has_pivots;  // otherwise the first sketch is a letter signature
};

// Below this median length, a distance costs less than a second level would.
constexpr double kShortText = 20;
// Between these, pivots are tried. A distance takes time in the square of the length.
constexpr double kMinPivotText = 48;
constexpr size_t kMaxPivotBytes = 2048;
constexpr double kTrainingCells = 3e9;

// The shortest gram of which a text is unlikely to hold a given one by chance.
uint8_t gram_for(const Features& letters, std::span<const Bytes> keys, double length) {
  std::array<double, 256> counts{};
  double total = 0;
  for (size_t i = 0; i < keys.size() && total < 1 << 16; ++i) {
    total +=
        static_cast<double>(letters.for_each(keys[i], [&](uint64_t id) { ++counts[id % 256]; }));
  }
  double coincidence = 0;
  for (const double count : counts) coincidence += count * count / std::max(1.0, total * total);
  uint8_t gram = 2;
  while (gram < 8 && length * std::pow(coincidence, gram) > 0.5) ++gram;
  return gram;
}

// How far apart a sketch's boxes show some keys to be, on average.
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
bool pivots_pay(const Sketch& pivots, const Sketch& letters, std::span<const Bytes> keys,
                double length, const Metric& metric, Host& host) {
  // The last keys are the least likely to be pivots themselves.
  Vector<Bytes> judges(host);
  for (size_t i = keys.size(); i-- > 0 && judges.size() < 24;) {
    if (keys[i].size() <= kMaxPivotBytes) judges.push_back(keys[i]);
  }
  return mean_bound(pivots, span_of(judges), metric, host) >
         1.25 * mean_bound(letters, span_of(judges), metric, host) + length / 32;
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
  if (affordable && (asked || (length >= kMinPivotText && length <= kMaxPivotBytes / 2.0))) {
    const PivotPolicy policy{.expensive = false,
                             .training_calls = static_cast<size_t>(
                                 std::clamp(kTrainingCells / (1 + length * length), 1e3, 2e4)),
                             .min_pivots = 16,
                             .max_pivots = 16,
                             .wanted_share = 0.04,
                             .max_key_bytes = kMaxPivotBytes};
    ByteVector model = train_pivots(set, metric, {.whole = true}, policy, host);
    const Owned<Sketch> pivots = open_pivots(span_of(model), host);
    if (!pivots->levels().empty() &&
        (asked || pivots_pay(*pivots, *open_signature(span_of(first), host), set.keys, length,
                             metric, host))) {
      first = std::move(model);
      header.has_pivots = 1;
    }
  }

  header.first_bytes = static_cast<uint32_t>(first.size());
  ByteVector model(host);
  append(model, bytes_of(&header));
  append(model, span_of(first));
  if (length >= kShortText) {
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

Owned<Sketch> TextFamily::open(ByteVector model, Host& host) const {
  if (model.size() < sizeof(TextHeader)) throw_corrupt("A text model is cut short.");
  const auto header = load<TextHeader>(model.data());
  const Bytes parts = span_of(model).subspan(sizeof header);
  if (header.first_bytes > parts.size()) throw_corrupt("A text model is cut short.");
  const bool has_pivots = header.has_pivots != 0;
  Owned<Sketch> first =
      (has_pivots ? open_pivots : open_signature)(parts.first(header.first_bytes), host);
  if (header.first_bytes == parts.size()) return first;
  return layer_sketches(has_pivots ? "pivots and signature" : "signature", std::move(first),
                        open_signature(parts.subspan(header.first_bytes), host), host);
}

}  // namespace metricdb
