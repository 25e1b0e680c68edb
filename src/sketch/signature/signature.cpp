#include "sketch/signature/signature.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/rounding.h"
#include "sketch/signature/kernels.h"
#include "sketch/signature/model.h"

namespace metricdb {
namespace {

constexpr size_t kWordBytes = sizeof(uint32_t);
constexpr size_t kMaxWords = kMaxSignatureBytes / kWordBytes;
constexpr size_t kMaxSignatureLevels = 1 + kMaxSignatureBytes / kMaxLevelBytes;
// The next four affect only speed. They were chosen, not measured.
// The value of a set bit in a Position.
constexpr int kPositionStep = 8;
// For an insert, losing one of a box's constant bits costs as much as differing in this many bits.
constexpr int kLostBitPenalty = 16;
// Up to this usual length, the table lists nearly all the letter features of a text.
constexpr uint32_t kMaxShortTextLength = 128;
// A key is an outlier if its size exceeds twice the usual size by more than this.
constexpr size_t kSizeMargin = 8;

using Code = std::array<uint32_t, kMaxWords>;

SignatureRule rule_for(FeatureKind kind) {
  if (kind == FeatureKind::kLetters) return SignatureRule::kLetters;
  if (kind == FeatureKind::kGrams) return SignatureRule::kGrams;
  return kind == FeatureKind::kBits ? SignatureRule::kHamming : SignatureRule::kJaccard;
}

SignatureHeader read_header(Bytes model) {
  if (model.size() < sizeof(SignatureHeader)) throw_corrupt("A signature model is cut short.");
  const auto header = load<SignatureHeader>(model.data());
  const Features& features = header.features;
  const bool valid =
      header.words <= kMaxWords && header.first_level_words > 0 &&
      header.first_level_words <= std::min<size_t>(header.words, kMaxLevelBytes / kWordBytes) &&
      header.size_bits <= 24 && header.first_shared_bit < 32 * header.words &&
      std::has_single_bit(header.slots) &&
      model.size() - sizeof header == uint64_t{header.slots} * sizeof(FeatureSlot) &&
      features.gram >= 1 && features.gram <= 8 && features.grams_per_edit >= 1;
  if (!valid) throw_corrupt("A signature model has an impossible header.");
  return header;
}

class SignatureSketch final : public Sketch {
 public:
  SignatureSketch(Bytes model, Host& host)
      : header_(read_header(model)),
        size_mask_((uint32_t{1} << header_.size_bits) - 1),
        box_words_(std::min<size_t>(header_.words, SignatureBox::kWords)),
        table_(header_.slots, host),
        levels_(host) {
    std::memcpy(table_.data(), model.data() + sizeof header_, model.size() - sizeof header_);
    for (const FeatureSlot slot : table_) {
      if (slot.bit >= 32 * header_.words) throw_corrupt("A signature model has an impossible bit.");
    }
    size_t widest = header_.first_level_words * kWordBytes;
    for (size_t rest = header_.words * kWordBytes; rest > 0; widest = kMaxLevelBytes) {
      levels_.push_back({static_cast<uint16_t>(std::min(rest, widest)), kWordBytes});
      rest -= levels_.back().width;
    }
  }

  std::span<const Level> levels() const override { return span_of(levels_); }
  SketchSummary summary() const override { return {.name = "signature"}; }
  SplitRule split_rule() const override { return SplitRule::kOneAxis; }

  size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& /*metric*/,
                Host& host) const override {
    size_t outliers = 0;
    Code code;
    for (const Bytes key : keys) {
      host.check_cancel();
      if (!encode_key(key, code)) ++outliers;
      std::memcpy(codes, code.data(), header_.words * kWordBytes);
      codes += header_.words * kWordBytes;
    }
    return outliers;
  }

  // The size, if there is one, then the first bits, which stand for the commonest features.
  Position position(const uint8_t* code) const override {
    Position position{};
    size_t next = 0;
    if (header_.size_bits > 0) {
      const uint64_t size = load<uint32_t>(code) & size_mask_;
      const uint64_t scaled =
          std::min(size * kPositionStep, size * 255 / (header_.usual_size + uint64_t{1}));
      position[next++] = static_cast<uint8_t>(std::min<uint64_t>(scaled, 255));
    }
    for (size_t bit = header_.size_bits; next < position.size() && bit < 32 * box_words_; ++bit) {
      position[next++] = (word_of(code, bit / 32) >> bit % 32 & 1) * kPositionStep;
    }
    return position;
  }

  Box enclose_codes(std::span<const uint8_t* const> codes) const override {
    SignatureBox box = box_of(codes[0]);
    for (const uint8_t* code : codes) merge(box, box_of(code));
    return std::bit_cast<Box>(box);
  }

  Box enclose_boxes(std::span<const Box* const> boxes) const override {
    auto box = std::bit_cast<SignatureBox>(*boxes[0]);
    for (const Box* other : boxes) merge(box, std::bit_cast<SignatureBox>(*other));
    return std::bit_cast<Box>(box);
  }

  void widen(Box& box, const uint8_t* code) const override {
    auto wider = std::bit_cast<SignatureBox>(box);
    merge(wider, box_of(code));
    box = std::bit_cast<Box>(wider);
  }

  // A box prunes by the bits that are the same in all its rows. Losing one weakens it for every
  // later query, so that counts for much more than a distance between positions.
  float widening_cost(const Box& box, const uint8_t* code) const override {
    const auto old = std::bit_cast<SignatureBox>(box);
    const uint32_t size = load<uint32_t>(code) & size_mask_;
    int lost = size < old.min_size || size > old.max_size ? 1 : 0;
    for (size_t i = 0; i < box_words_; ++i) {
      const uint32_t bits = word_of(code, i) & (i == 0 ? ~size_mask_ : ~uint32_t{0});
      const uint32_t broken = (bits & ~old.words[i].in_any) | (old.words[i].in_all & ~bits);
      if (broken != 0) lost += std::popcount(broken);
    }
    return static_cast<float>(lost * kLostBitPenalty * kPositionStep * kPositionStep);
  }

  Owned<Sieve> sieve(Bytes query, Probe& /*probe*/, Host& host) const override {
    return make_owned<SignatureSieve>(host, *this, query);
  }

 private:
  class SignatureSieve final : public Sieve {
   public:
    SignatureSieve(const SignatureSketch& sketch, Bytes query)
        : sketch_(sketch),
          query_{rule_for(sketch.header_.features.kind), sketch.size_mask_,
                 sketch.header_.features.grams_per_edit, code_.data(), kFloatInfinity} {
      sketch.encode_key(query, code_);
    }

    Position position() const override { return sketch_.position(bytes_of(&code_).data()); }

    std::span<const uint8_t> levels() const override {
      static constexpr std::array<uint8_t, kMaxSignatureLevels> kInOrder = {0, 1, 2};
      return std::span(kInOrder).first(sketch_.levels_.size());
    }

    void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) override {
      bound_signature_boxes(query_, sketch_.box_words_, boxes, stride, count, bounds);
    }

    void set_limit(double limit) override { query_.limit = round_down(limit); }

    size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
                GroupState* states) override {
      SignatureLevel span{0, sketch_.levels_[level].width / kWordBytes,
                          level + 1 == sketch_.levels_.size()};
      for (size_t i = 0; i < level; ++i) span.first_word += sketch_.levels_[i].width / kWordBytes;
      return sift_signatures(query_, span, groups, count, alive, states);
    }

   private:
    const SignatureSketch& sketch_;
    Code code_{};
    SignatureQuery query_;
  };

  static uint32_t word_of(const uint8_t* code, size_t word) {
    return load<uint32_t>(code + word * kWordBytes);
  }

  // Returns false if the key is an outlier: much larger than the sampled keys, or in another
  // alphabet.
  bool encode_key(Bytes key, Code& code) const {
    std::fill_n(code.begin(), header_.words, 0);
    if (header_.features.kind == FeatureKind::kBits) {
      fold(bits_of(key, header_.features.layout), code);
      return true;
    }
    const size_t shared_bits = size_t{32} * header_.words - header_.first_shared_bit;
    size_t listed = 0;
    const size_t size = header_.features.for_each(key, [&](uint64_t feature) {
      const FeatureHash hash(feature);
      const FeatureSlot slot = table_[hash.slot(header_.slots)];
      const size_t bit =
          slot.tag == hash.tag() ? slot.bit : header_.first_shared_bit + hash.below(shared_bits);
      listed += slot.tag == hash.tag() ? 1 : 0;
      code[bit / 32] |= uint32_t{1} << bit % 32;
    });
    code[0] = (code[0] & ~size_mask_) | static_cast<uint32_t>(std::min<size_t>(size, size_mask_));
    // If most of a short text's letters are not in the table, training never saw its alphabet.
    const bool new_alphabet = header_.features.kind == FeatureKind::kLetters &&
                              header_.usual_size <= kMaxShortTextLength && 2 * listed < size;
    return !new_alphabet && size <= size_t{2} * header_.usual_size + kSizeMargin;
  }

  // XORs a bit string that is longer than the code onto itself, in pieces of the code's width. Two
  // differences may cancel, but none is created, so the Hamming distance can only fall.
  void fold(Bytes bits, Code& code) const {
    const size_t width = header_.words * kWordBytes;
    auto* folded = reinterpret_cast<uint8_t*>(code.data());
    for (size_t start = 0; start < bits.size(); start += width) {
      const size_t bytes = std::min(width, bits.size() - start);
      for (size_t i = 0; i < bytes; ++i) folded[i] ^= bits[start + i];
    }
  }

  SignatureBox box_of(const uint8_t* code) const {
    const uint32_t size = load<uint32_t>(code) & size_mask_;
    SignatureBox box{size, size, {}};
    for (size_t i = 0; i < box_words_; ++i) {
      const uint32_t bits = word_of(code, i) & (i == 0 ? ~size_mask_ : ~uint32_t{0});
      box.words[i] = {bits, bits};
    }
    return box;
  }

  void merge(SignatureBox& box, const SignatureBox& other) const {
    box.min_size = std::min(box.min_size, other.min_size);
    box.max_size = std::max(box.max_size, other.max_size);
    for (size_t i = 0; i < box_words_; ++i) {
      box.words[i].in_all &= other.words[i].in_all;
      box.words[i].in_any |= other.words[i].in_any;
    }
  }

  SignatureHeader header_;
  uint32_t size_mask_;
  size_t box_words_;
  Vector<FeatureSlot> table_;
  Vector<Level> levels_;
};

}  // namespace

Owned<Sketch> open_signature(Bytes model, Host& host) {
  return make_owned<SignatureSketch>(host, model, host);
}

}  // namespace metricdb
