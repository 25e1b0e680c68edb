#include "sketch/trivial.h"

#include <algorithm>

#include "base/rounding.h"

namespace metricdb {
namespace {

class TrivialSieve final : public Sieve {
 public:
  Position position() const override { return {}; }
  std::span<const uint8_t> levels() const override { return {}; }
  void bound_boxes(const uint8_t* /*boxes*/, size_t /*stride*/, size_t count,
                   float* bounds) override {
    std::fill_n(bounds, count, -kFloatInfinity);
  }
  void set_limit(double /*limit*/) override {}
  size_t sift(size_t /*level*/, const uint8_t* /*groups*/, size_t /*count*/, GroupMask* /*alive*/,
              GroupState* /*states*/) override {
    return 0;
  }
};

class TrivialSketch final : public Sketch {
 public:
  std::span<const Level> levels() const override { return {}; }
  SketchSummary summary() const override { return {}; }
  size_t encode(std::span<const Bytes> /*keys*/, uint8_t* /*codes*/, const Metric& /*metric*/,
                Host& /*host*/) const override {
    return 0;
  }
  Position position(const uint8_t* /*code*/) const override { return {}; }
  Box enclose_codes(std::span<const uint8_t* const> /*codes*/) const override { return {}; }
  Box enclose_boxes(std::span<const Box* const> /*boxes*/) const override { return {}; }
  void widen(Box& /*box*/, const uint8_t* /*code*/) const override {}
  Owned<Sieve> sieve(Bytes /*query*/, Probe& /*probe*/, Host& host) const override {
    return make_owned<TrivialSieve>(host);
  }
};

}  // namespace

const Sketch& trivial_sketch() {
  static const TrivialSketch sketch;
  return sketch;
}

}  // namespace metricdb
