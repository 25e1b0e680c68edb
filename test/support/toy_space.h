// A metric and a sketch that are as plain as can be, with which to test the tree alone.
//
// A key is kToyAxes 16-bit coordinates and then any padding. The distance is Manhattan, and NaN if
// a first coordinate is kToyNan. A code has the coordinates' cells, the first two on level 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "base/error.h"
#include "base/rounding.h"
#include "sketch/group.h"

namespace metricdb::testing {

inline constexpr size_t kToyAxes = 4;
inline constexpr uint16_t kToyNan = 0xffff;
using ToyPoint = std::array<uint16_t, kToyAxes>;

inline ToyPoint toy_point(Bytes key) {
  if (key.size() < sizeof(ToyPoint)) throw_corrupt("A key is too short.");
  return load<ToyPoint>(key.data());
}

inline double toy_distance(Bytes a, Bytes b) {
  const ToyPoint x = toy_point(a);
  const ToyPoint y = toy_point(b);
  if (x[0] == kToyNan || y[0] == kToyNan) return std::nan("");
  int sum = 0;
  for (size_t axis = 0; axis < kToyAxes; ++axis) sum += std::abs(x[axis] - y[axis]);
  return sum;
}

class ToyMetric final : public Metric {
 public:
  Owned<Probe> probe(Bytes query, Host& host) const override {
    return make_owned<ToyProbe>(host, query, *this);
  }

  mutable uint64_t calls = 0;
  std::function<void(Bytes, Bytes)> before_call;  // is given both keys, and may throw

 private:
  struct ToyProbe final : Probe {
    ToyProbe(Bytes query, const ToyMetric& metric) : query(query), metric(metric) {}
    double distance(Bytes key, double /*limit*/) override {
      ++metric.calls;
      if (metric.before_call) metric.before_call(query, key);
      return toy_distance(query, key);
    }
    Bytes query;
    const ToyMetric& metric;
  };
};

struct ToyTraits {
  uint16_t first_width = 64;  // at least 2; the widest makes the smallest regions
  bool has_deep_levels = true;
  bool has_balls = false;
  bool has_boxes = true;
  SplitRule rule = SplitRule::kTwoMeans;
  bool has_pivots = false;  // the real pivot sketch in place of the toy one; it allows no NaN
};

class ToySketch final : public Sketch {
 public:
  static constexpr uint8_t kTopCell = 254;  // has no upper end
  static constexpr uint8_t kNanCell = 255;

  ToySketch(ToyTraits traits, int step)
      : traits_(traits), step_(step), levels_{{{traits.first_width, 1}, {128, 4}, {7, 3}}} {}

  std::span<const Level> levels() const override {
    return std::span(levels_).first(traits_.has_deep_levels ? 3 : 1);
  }
  SketchSummary summary() const override { return {"toy"}; }
  SplitRule split_rule() const override { return traits_.rule; }
  bool has_expensive_distances() const override { return traits_.has_balls; }
  const Triangle& triangle() const override { return triangle_; }

  size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& /*metric*/,
                Host& /*host*/) const override {
    size_t outliers = 0;
    for (const Bytes key : keys) {
      const ToyPoint point = toy_point(key);
      std::fill_n(codes, code_bytes(), 0);
      codes[0] = point[0] == kToyNan ? kNanCell : cell(point[0]);
      codes[1] = cell(point[1]);
      if (traits_.has_deep_levels) {
        codes[traits_.first_width + levels_[1].width - 1] = cell(point[2]);
        codes[code_bytes() - 1] = cell(point[3]);
      }
      outliers += codes[1] == kTopCell ? 1 : 0;
      codes += code_bytes();
    }
    return outliers;
  }

  Position position(const uint8_t* code) const override { return {code[0], code[1]}; }

  // A box is the least and the greatest cell on the first axis, then on the second.
  void widen(Box& box, const uint8_t* code) const override {
    for (size_t axis = 0; axis < 2; ++axis) {
      box[2 * axis] = std::min(box[2 * axis], code[axis]);
      box[2 * axis + 1] = std::max(box[2 * axis + 1], code[axis]);
    }
  }
  Box enclose_codes(std::span<const uint8_t* const> codes) const override {
    Box box{255, 0, 255, 0};
    for (const uint8_t* code : codes) widen(box, code);
    return box;
  }
  Box enclose_boxes(std::span<const Box* const> boxes) const override {
    Box all = *boxes[0];
    for (const Box* box : boxes) {
      widen(all, std::array{(*box)[0], (*box)[2]}.data());
      widen(all, std::array{(*box)[1], (*box)[3]}.data());
    }
    return all;
  }

  Owned<Sieve> sieve(Bytes query, Probe& /*probe*/, Host& host) const override {
    return make_owned<ToySieve>(host, *this, toy_point(query));
  }

 private:
  uint8_t cell(int value) const { return std::min<int>(value / step_, kTopCell); }

  struct ToySieve final : Sieve {
    ToySieve(const ToySketch& sketch, ToyPoint query) : sketch(sketch), query(query) {}

    Position position() const override { return {sketch.cell(query[0]), sketch.cell(query[1])}; }
    std::span<const uint8_t> levels() const override {
      static constexpr std::array<uint8_t, 3> kOutOfOrder{0, 2, 1};
      return std::span(kOutOfOrder).first(sketch.levels().size());
    }
    void set_limit(double value) override { limit = value; }

    float gap(size_t axis, int low, int high) const {
      if (query[0] == kToyNan || (axis == 0 && high == kNanCell)) return -kFloatInfinity;
      const int above = high >= kTopCell ? 0 : query[axis] - ((high + 1) * sketch.step_ - 1);
      return static_cast<float>(std::max({0, low * sketch.step_ - query[axis], above}));
    }

    void bound_boxes(const uint8_t* box, size_t stride, size_t count, float* bounds) override {
      for (size_t at = 0; at < count; ++at, box += stride) {
        bounds[at] = sketch.traits_.has_boxes ? gap(0, box[0], box[1]) + gap(1, box[2], box[3])
                                              : -kFloatInfinity;
      }
    }

    size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
                GroupState* states) override {
      const Level shape = sketch.levels_[level];
      for (size_t group = 0; group < count; ++group, groups += group_bytes(shape)) {
        for (size_t lane = 0; lane < kGroupRows; ++lane) {
          if ((alive[group] >> lane & 1) == 0) continue;
          float& sum = states[group].partial[lane];
          if (level == 0) {
            const uint8_t second = groups[kGroupRows + lane];
            sum = gap(0, groups[lane], groups[lane]) + gap(1, second, second);
          } else {
            // The level's last byte, in a last column that is 4 bytes wide or 1.
            const size_t width = level == 1 ? 4 : 1;
            const uint8_t last =
                groups[(shape.width - width) * kGroupRows + (lane + 1) * width - 1];
            sum += gap(level + 1, last, last);
          }
          states[group].bound[lane] = sum;
          if (sum > limit) alive[group] &= ~(1U << lane);
        }
      }
      return count * group_bytes(shape);
    }

    const ToySketch& sketch;
    ToyPoint query;
    double limit = 0;
  };

  ToyTraits traits_;
  int step_;
  std::array<Level, 3> levels_;
  Triangle triangle_;
};

class ToyFamily final : public SketchFamily {
 public:
  explicit ToyFamily(ToyTraits traits) : traits_(traits) {}

  size_t sample_rows() const override { return 50; }

  // The model is the cells' width, and then enough to span pages.
  ByteVector train(const TrainingSet& set, const Metric& /*metric*/, Host& host) const override {
    int largest = 0;
    for (const Bytes key : set.keys) largest = std::max<int>(largest, toy_point(key)[1]);
    ByteVector model(kModelBytes, host);
    store<uint16_t>(model.data(), largest / 200);
    return model;
  }

  Owned<Sketch> open(ByteVector model, Host& host) const override {
    if (model.size() != kModelBytes) throw_corrupt("A model has the wrong size.");
    return make_owned<ToySketch>(host, traits_, load<uint16_t>(model.data()) + 1);
  }

 private:
  static constexpr size_t kModelBytes = 9000;

  ToyTraits traits_;
};

}  // namespace metricdb::testing
