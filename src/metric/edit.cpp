#include "metric/edit.h"

#include <bit>
#include <cmath>

#include "metric/edit_batch.h"
#include "metric/edit_kernels.h"

namespace metricdb {
namespace {

// Maps characters to small numbers, called symbols, that can index an array of match masks. A
// one-byte character is its own symbol. Each multibyte character of the query gets a new one, and
// all other multibyte characters share kAbsent, which matches nothing.
class Alphabet {
 public:
  explicit Alphabet(Host& host) : slots_(host) {}

  // Makes room for the characters of a text.
  void reserve(Bytes text) { slots_.resize(std::bit_ceil(2 * text.size())); }

  uint32_t add(uint32_t character) {
    if (character < kAbsent) return character;
    Slot& slot = slots_[slot_of(character)];
    if (slot.character == 0) slot = {character, size_++};
    return slot.symbol;
  }

  uint32_t find(uint32_t character) const {
    if (character < kAbsent) return character;
    return slots_.empty() ? kAbsent : slots_[slot_of(character)].symbol;
  }

  size_t size() const { return size_; }

 private:
  static constexpr uint32_t kAbsent = 256;

  struct Slot {
    uint32_t character = 0;
    uint32_t symbol = kAbsent;
  };

  size_t slot_of(uint32_t character) const {
    const size_t mask = slots_.size() - 1;
    size_t at = (character * uint64_t{0x9e3779b97f4a7c15} >> 32) & mask;
    while (slots_[at].character != character && slots_[at].character != 0) at = (at + 1) & mask;
    return at;
  }

  Vector<Slot> slots_;
  uint32_t size_ = kAbsent + 1;
};

// A query of up to this many characters has its match masks built once. A longer one is compared
// with a single key in stripes, which rebuild their masks for every key.
constexpr int kMaxShortPatternRows = 2 * kWordRows;
// The remaining constants choose between algorithms that give the same result. No measurement of
// the crossover points is on record.

// A batch, with one key in each SIMD lane, needs a query this long and this many keys.
constexpr int kMinBatchPatternRows = 20;
constexpr size_t kMinBatchKeys = 4;
// Up to this limit, levenshtein_by_diagonals() on each key is preferred to a batch.
constexpr int kMaxLimitForDiagonals = 12;
// It is also tried first on a single key, with a budget that grows with the query's length.
constexpr int kBaseDiagonalBudget = 8;
constexpr int kCharactersPerDiagonalEdit = 32;
// A band that proves too narrow is widened by this factor.
constexpr int kBandGrowth = 4;
// A narrow band is tried only if it is more than this many times quicker than the full one.
constexpr int kMinBandSpeedup = 3;

template <Edits kEdits>
class EditProbe final : public Probe {
 public:
  EditProbe(const Charset& charset, Bytes query, Host& host)
      : charset_(charset),
        query_(query),
        narrow_(charset.is_narrow(query)),
        host_(host),
        alphabet_(host),
        query_symbols_(host),
        key_symbols_(host),
        masks_(host),
        stripe_masks_(host),
        carries_(host) {
    if (narrow_) {
      query_symbols_.assign(query.begin(), query.end());
    } else {
      alphabet_.reserve(query);
      query_symbols_.reserve(query.size());
      charset.for_each(
          query, [&](uint32_t character) { query_symbols_.push_back(alphabet_.add(character)); });
    }
    if (rows() <= kMaxShortPatternRows) make_masks();
  }

  double distance(Bytes key, double limit) override {
    if (narrow_ && charset_.is_narrow(key)) return measure<uint8_t>(query_, key, limit);
    key_symbols_.resize(key.size(), kUninitialised);
    return measure<uint32_t>(span_of(query_symbols_), symbols_of(key, key_symbols_.data()), limit);
  }

  size_t batch_size() const override {
    return rows() >= kMinBatchPatternRows && rows() <= kMaxBatchPatternRows ? kMaxBatchKeys : 1;
  }

  void distances(std::span<const Bytes> keys, double limit, double* results) override {
    if (keys.size() < kMinBatchKeys ||
        (kEdits == Edits::kLevenshtein && rows() > kWordRows && limit <= kMaxLimitForDiagonals)) {
      return Probe::distances(keys, limit, results);
    }
    if (narrow_ && std::ranges::all_of(keys, [&](Bytes key) { return charset_.is_narrow(key); }))
      return measure_batch<uint8_t>(query_, keys, limit, results);
    size_t bytes = 0;
    for (const Bytes key : keys) bytes += key.size();
    key_symbols_.resize(bytes, kUninitialised);
    std::array<std::span<const uint32_t>, kMaxBatchKeys> texts;
    for (size_t at = 0, used = 0; at < keys.size(); used += texts[at++].size())
      texts[at] = symbols_of(keys[at], key_symbols_.data() + used);
    measure_batch<uint32_t>(span_of(query_symbols_), std::span(texts).first(keys.size()), limit,
                            results);
  }

 private:
  int rows() const { return static_cast<int>(query_symbols_.size()); }

  Pattern pattern() const { return {masks_.data(), alphabet_.size(), rows()}; }

  void make_masks() {
    masks_.resize(alphabet_.size() * pattern().words());
    for (size_t i = 0; i < query_symbols_.size(); ++i)
      masks_[i / kWordRows * alphabet_.size() + query_symbols_[i]] |= uint64_t{1} << i % kWordRows;
  }

  // Writes a key's symbols to `to`, which must have room for one symbol per byte of the key.
  std::span<const uint32_t> symbols_of(Bytes key, uint32_t* to) const {
    uint32_t* next = to;
    charset_.for_each(key, [&](uint32_t character) { *next++ = alphabet_.find(character); });
    return {to, next};
  }

  template <class Symbol>
  void measure_batch(std::span<const Symbol> query, std::span<const std::span<const Symbol>> keys,
                     double limit, double* results) {
    std::array<std::span<const Symbol>, kMaxBatchKeys> texts;
    std::array<double*, kMaxBatchKeys> places;
    size_t count = 0;
    // A batch takes as long as its longest key, so a much longer one is measured on its own.
    const int longest = 2 * rows() + kWordRows;
    for (const std::span<const Symbol> key : keys) {
      const auto columns = static_cast<int>(key.size());
      if (columns == 0 || columns > longest || std::abs(columns - rows()) > limit) {
        *results++ = measure(query, key, limit);
      } else {
        texts[count] = key;
        places[count++] = results++;
      }
    }
    if (count == 0) return;
    if (masks_.empty()) make_masks();
    std::array<int, kMaxBatchKeys> found;
    batch_distances(kEdits, pattern(), std::span(texts).first(count),
                    limit < longest ? static_cast<int>(limit) : longest, found.data());
    for (size_t at = 0; at < count; ++at) *places[at] = found[at];
  }

  template <class Symbol>
  int measure(std::span<const Symbol> query, std::span<const Symbol> key, double limit) {
    const auto longer = static_cast<int>(std::max(query.size(), key.size()));
    const int gap = longer - static_cast<int>(std::min(query.size(), key.size()));
    if (gap > limit || gap == longer) return gap;
    const int budget = limit < longer ? static_cast<int>(limit) : longer;
    if (query.size() <= kWordRows) {
      if (kEdits == Edits::kDamerau && budget < longer) {
        // An edit or a swap takes at most one symbol out of a common subsequence.
        const int lower_bound = longer - common_subsequence_in_word(pattern(), key);
        if (lower_bound > budget) return lower_bound;
      }
      return distance_in_word<kEdits>(pattern(), key);
    }
    if (kEdits == Edits::kDamerau) return measure_long(query, key, gap, budget);

    // Try a small budget first: it is cheap, and is enough for the near keys that a search wants.
    const int attempt = std::min(
        {budget, kBaseDiagonalBudget + static_cast<int>(query.size()) / kCharactersPerDiagonalEdit,
         kMaxDiagonalBudget});
    if (attempt >= gap && (expect_near_ || attempt == budget)) {
      const int found = levenshtein_by_diagonals(query, key, attempt);
      if (found <= attempt || attempt == budget) return found;
    }
    const int found = measure_long(query, key, gap, budget);
    expect_near_ = found <= attempt;
    return found;
  }

  template <class Symbol>
  int measure_long(std::span<const Symbol> query, std::span<const Symbol> key, int gap,
                   int budget) {
    const auto rows = static_cast<int>(query.size());
    if (rows <= kMaxShortPatternRows) return distance_in_two_words<kEdits>(pattern(), key);
    const int words = wavefront_words();
    stripe_masks_.resize(alphabet_.size() * words);
    const auto columns = static_cast<int>(key.size());
    // Estimates the time for a band of `width` diagonals. The unit is one word advanced by one
    // column; a wavefront of several words takes about two units for a column.
    const auto time = [&](int stripe_words, int width) {
      const int height = stripe_words * kWordRows;
      const int64_t stripes = (rows + height - 1) / height;
      return stripes * std::min(columns, width + height) * (stripe_words == 1 ? 1 : 2);
    };
    const auto best_time = [&](int width) { return std::min(time(1, width), time(words, width)); };
    // Start with a narrow band, and widen it until the distance is within it.
    for (int attempt = gap + kWordRows;; attempt *= kBandGrowth) {
      if (kMinBandSpeedup * best_time(attempt) >= best_time(budget)) attempt = budget;
      const int chosen = time(1, attempt) == best_time(attempt) ? 1 : words;
      const int found = distance_by_stripes<kEdits>(query, key, attempt, chosen,
                                                    stripe_masks_.data(), carries_, host_);
      if (found <= attempt || attempt == budget) return found;
    }
  }

  Charset charset_;
  Bytes query_;
  bool narrow_;              // every character of the query is one byte
  bool expect_near_ = true;  // the last key was within the small budget; affects speed only
  Host& host_;
  Alphabet alphabet_;
  Vector<uint32_t> query_symbols_;
  Vector<uint32_t> key_symbols_;
  Vector<uint64_t> masks_;         // see Pattern
  Vector<uint64_t> stripe_masks_;  // scratch for distance_by_stripes(), as is carries_
  ByteVector carries_;
};

}  // namespace

Owned<Probe> EditMetric::probe(Bytes query, Host& host) const {
  if (edits_ == Edits::kDamerau)
    return make_owned<EditProbe<Edits::kDamerau>>(host, charset_, query, host);
  return make_owned<EditProbe<Edits::kLevenshtein>>(host, charset_, query, host);
}

}  // namespace metricdb
