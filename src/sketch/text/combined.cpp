#include "sketch/text/combined.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace metricdb {
namespace {

class CombinedSieve final : public Sieve {
 public:
  CombinedSieve(Owned<Sieve> first, Owned<Sieve> second, size_t second_level, size_t group_bytes,
                Host& host)
      : first_(std::move(first)),
        second_(std::move(second)),
        group_bytes_(group_bytes),
        levels_(first_->levels().begin(), first_->levels().end(), host) {
    levels_.push_back(static_cast<uint8_t>(second_level));
  }

  Position position() const override { return first_->position(); }
  std::span<const uint8_t> levels() const override { return span_of(levels_); }

  void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) override {
    first_->bound_boxes(boxes, stride, count, bounds);
  }

  void set_limit(double limit) override {
    first_->set_limit(limit);
    second_->set_limit(limit);
  }

  size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
              GroupState* states) override {
    if (level != levels_.back()) return first_->sift(level, groups, count, alive, states);
    size_t bytes = 0;
    for (size_t i = 0; i < count; ++i) {
      if (alive[i] == 0) continue;
      GroupState state;
      bytes += second_->sift(0, groups + i * group_bytes_, 1, &alive[i], &state);
      for (size_t lane = 0; lane < kGroupRows; ++lane) {
        states[i].bound[lane] = std::max(states[i].bound[lane], state.bound[lane]);
      }
    }
    return bytes;
  }

 private:
  Owned<Sieve> first_;
  Owned<Sieve> second_;
  size_t group_bytes_;
  ByteVector levels_;
};

class CombinedSketch final : public Sketch {
 public:
  CombinedSketch(const char* name, Owned<Sketch> first, Owned<Sketch> second, Host& host)
      : name_(name),
        first_(std::move(first)),
        second_(std::move(second)),
        levels_(first_->levels().begin(), first_->levels().end(), host) {
    if (levels_.empty() || second_->levels().size() != 1)
      throw_corrupt("A model has impossible layers.");
    levels_.push_back(second_->levels()[0]);
  }

  std::span<const Level> levels() const override { return span_of(levels_); }
  SketchSummary summary() const override {
    return {.name = name_, .pivots = first_->summary().pivots};
  }
  std::span<const Bytes> copied_keys() const override { return first_->copied_keys(); }
  bool needs_training() const override { return first_->needs_training(); }
  std::span<const size_t> dropped_pivots() const override { return first_->dropped_pivots(); }
  SplitRule split_rule() const override { return first_->split_rule(); }
  bool has_expensive_distances() const override { return first_->has_expensive_distances(); }
  const Triangle& triangle() const override { return first_->triangle(); }

  size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& metric,
                Host& host) const override {
    const size_t first_bytes = first_->code_bytes();
    size_t outliers = 0;
    for (const Bytes& key : keys) {
      outliers += std::max(first_->encode({&key, 1}, codes, metric, host),
                           second_->encode({&key, 1}, codes + first_bytes, metric, host));
      codes += first_bytes + levels_.back().width;
    }
    return outliers;
  }

  bool describes(const uint8_t* code, Bytes key, const Metric& metric, Host& host) const override {
    return first_->describes(code, key, metric, host) &&
           second_->describes(code + first_->code_bytes(), key, metric, host);
  }

  Position position(const uint8_t* code) const override { return first_->position(code); }
  Box enclose_codes(std::span<const uint8_t* const> codes) const override {
    return first_->enclose_codes(codes);
  }
  Box enclose_boxes(std::span<const Box* const> boxes) const override {
    return first_->enclose_boxes(boxes);
  }
  void widen(Box& box, const uint8_t* code) const override { first_->widen(box, code); }
  float widening_cost(const Box& box, const uint8_t* code) const override {
    return first_->widening_cost(box, code);
  }

  Owned<Sieve> sieve(Bytes query, Probe& probe, Host& host) const override {
    return make_owned<CombinedSieve>(host, first_->sieve(query, probe, host),
                                     second_->sieve(query, probe, host), levels_.size() - 1,
                                     kGroupRows * levels_.back().width, host);
  }

 private:
  const char* name_;
  Owned<Sketch> first_;
  Owned<Sketch> second_;
  Vector<Level> levels_;
};

}  // namespace

Owned<Sketch> combine_sketches(const char* name, Owned<Sketch> first, Owned<Sketch> second,
                               Host& host) {
  return make_owned<CombinedSketch>(host, name, std::move(first), std::move(second), host);
}

}  // namespace metricdb
