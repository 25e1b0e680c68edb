#include "sketch/pivot/pivot.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/rounding.h"
#include "sketch/pivot/kernels.h"
#include "sketch/pivot/model.h"

namespace metricdb {
namespace {

// Outweighs the roundings of a float code and of the kernels' arithmetic.
constexpr double kFloatMargin = 1 - 0x1p-21;

template <class Code>
class PivotSketch final : public Sketch {
 public:
  PivotSketch(const PivotHeader& header, Bytes entries, Host& host)
      : header_(header),
        ringed_(std::min<size_t>(header.pivots, kRings)),
        entries_(entries.begin(), entries.end(), host),
        keys_(host),
        controls_(host),
        origins_(host),
        levels_(host) {
    const size_t keys = header.pivots + header.controls;
    for (Bytes rest = span_of(entries_); keys_.size() < keys;) {
      if (rest.size() < sizeof(PivotEntry)) throw_corrupt("A pivot is missing.");
      const auto entry = load<PivotEntry>(rest.data());
      rest = rest.subspan(sizeof entry);
      if (rest.size() < entry.key_bytes) throw_corrupt("A pivot is cut short.");
      for (const ControlDistance control : entry.controls) {
        if (control.to >= keys) throw_corrupt("A pivot refers to a key that does not exist.");
      }
      keys_.push_back(rest.first(entry.key_bytes));
      controls_.push_back(entry.controls);
      origins_.push_back(entry.origin);
      rest = rest.subspan(entry.key_bytes);
    }
    pivots_ = span_of(keys_).first(header.pivots);
    size_t widest = kFirstLevelPivots * sizeof(Code);
    for (size_t rest = header.pivots * sizeof(Code); rest > 0; widest = kMaxLevelBytes) {
      levels_.push_back({static_cast<uint16_t>(std::min(rest, widest)), sizeof(Code)});
      rest -= levels_.back().width;
    }
  }

  std::span<const Level> levels() const override { return span_of(levels_); }
  SketchSummary summary() const override { return {.name = "pivots", .pivots = header_.pivots}; }
  bool has_expensive_distances() const override { return header_.expensive != 0; }
  const Triangle& triangle() const override { return header_.triangle; }

  std::optional<Bytes> witness(const uint8_t* a, const uint8_t* b) const override {
    std::optional<Bytes> best;
    double greatest = 0;
    for (size_t i = 0; i < pivots_.size(); ++i) {
      const double x = code_at(a, i);
      const double y = code_at(b, i);
      if (const double bound = header_.triangle.lower(x, x, y, y); bound > greatest) {
        greatest = bound;
        best = pivots_[i];
      }
    }
    return best;
  }

  size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& metric,
                Host& host) const override {
    if (pivots_.empty()) return 0;
    size_t misfits = 0;
    for (const Bytes key : keys) {
      std::array<double, kMaxPivots> distances;
      metric.probe(key, host)->measure_all(pivots_, kTop, distances.data(), host);
      double nearest = kInfinity;
      for (const double distance : std::span(distances).first(pivots_.size())) {
        nearest = std::min(nearest, distance);
        store(codes, code_for(distance));
        codes += sizeof(Code);
      }
      if (nearest > header_.scale) ++misfits;
    }
    return misfits;
  }

  bool describes(const uint8_t* code, Bytes key, const Metric& metric, Host& host) const override {
    std::array<uint8_t, kMaxPivots * sizeof(Code)> fresh;
    encode({&key, 1}, fresh.data(), metric, host);
    for (size_t i = 0; i < pivots_.size(); ++i) {
      if (!agrees(code_at(code, i), code_at(fresh.data(), i))) return false;
    }
    return true;
  }

  bool was_trained_with(const Metric& metric, Host& host) const override {
    for (size_t i = 0; i < keys_.size(); ++i) {
      const Owned<Probe> probe = metric.probe(keys_[i], host);
      for (const auto [to, distance] : controls_[i]) {
        if (!agrees(distance, control_value(probe->distance(keys_[to], kInfinity)))) return false;
      }
    }
    return true;
  }

  Position position(const uint8_t* code) const override {
    Position position{};
    for (size_t i = 0; i < std::min(pivots_.size(), position.size()); ++i) {
      const double share = (code_at(code, i) - static_cast<double>(origins_[i])) / header_.span;
      position[i] = share > 0 ? static_cast<uint8_t>(255 * std::min(share, 1.0)) : 0;
    }
    return position;
  }

  Box enclose_codes(std::span<const uint8_t* const> codes) const override {
    Box box{};
    std::copy_n(codes[0], ringed_ * sizeof(Code), box.data());
    for (const uint8_t* code : codes) widen(box, code);
    return box;
  }

  Box enclose_boxes(std::span<const Box* const> boxes) const override {
    Box box = *boxes[0];
    for (const Box* other : boxes) {
      widen(box, other->data());
      widen(box, other->data() + kRingBytes);
    }
    return box;
  }

  void widen(Box& box, const uint8_t* code) const override {
    for (size_t i = 0; i < ringed_; ++i) {
      uint8_t* least = box.data() + i * sizeof(Code);
      store(least, std::min(load<Code>(least), code_at(code, i)));
      store(least + kRingBytes, std::max(load<Code>(least + kRingBytes), code_at(code, i)));
    }
  }

  Owned<Sieve> sieve(Bytes /*query*/, Probe& probe, Host& host) const override {
    return make_owned<PivotSieve>(host, *this, probe, host);
  }

 private:
  static constexpr bool kByteCodes = sizeof(Code) == 1;
  static constexpr size_t kRings = kRingBytes / sizeof(Code);
  static constexpr size_t kFirstLevelPivots = kByteCodes ? 16 : 8;
  // The code of this distance and of every greater one.
  static constexpr double kTop = kByteCodes ? 255 : 0x1p126;

  class PivotSieve final : public Sieve {
   public:
    PivotSieve(const PivotSketch& sketch, Probe& probe, Host& host) : sketch_(sketch) {
      const Triangle& triangle = sketch.header_.triangle;
      const double shrink = (1 - triangle.drift) / triangle.relaxation * kFloatMargin;
      // Below the least normal float, rounding errors are no longer relative.
      const double slack = triangle.slack + std::numeric_limits<float>::min();
      high_.fill(kFloatInfinity);
      std::array<uint8_t, kMaxPivots * sizeof(Code)> code{};
      std::array<double, kMaxPivots> distances;
      probe.measure_all(sketch.pivots_, kTop, distances.data(), host);
      for (size_t i = 0; i < sketch.pivots_.size(); ++i) {
        const double distance = distances[i];
        store(&code[i * sizeof(Code)], code_for(distance));
        low_[i] = round_down(std::clamp(distance * shrink - slack, 0.0, kTop * kFloatMargin));
        if (distance < kTop) high_[i] = round_up(distance + slack);
      }
      position_ = sketch.position(code.data());
      query_ = {kByteCodes,         sketch.header_.whole != 0,
                round_down(shrink), low_.data(),
                high_.data(),       kFloatInfinity};
      std::iota(order_.begin(), order_.end(), 0);
    }

    Position position() const override { return position_; }

    std::span<const uint8_t> levels() const override {
      return std::span(order_).first(sketch_.levels_.size());
    }

    void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) override {
      bound_pivot_boxes(query_, boxes, stride, count, bounds);
    }

    void set_limit(double limit) override { query_.limit = round_down(limit); }

    size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
                GroupState* states) override {
      size_t first = 0;
      for (size_t i = 0; i < level; ++i) first += sketch_.levels_[i].width / sizeof(Code);
      const size_t pivots = sketch_.levels_[level].width / sizeof(Code);
      return sift_pivots(query_, first, pivots, groups, count, alive, states);
    }

   private:
    const PivotSketch& sketch_;
    std::array<float, kMaxPivots> low_{};
    std::array<float, kMaxPivots> high_{};
    std::array<uint8_t, 1 + kMaxPivots * sizeof(Code) / kMaxLevelBytes> order_{};
    Position position_{};
    PivotQuery query_{};
  };

  // Another mathematics library may round a user's function differently.
  bool agrees(double stored, double fresh) const {
    const Triangle& triangle = header_.triangle;
    return std::abs(stored - fresh) <= triangle.slack / 3 + stored * triangle.drift / 2;
  }

  static Code code_for(double distance) { return static_cast<Code>(std::min(distance, kTop)); }
  static Code code_at(const uint8_t* code, size_t pivot) {
    return load<Code>(code + pivot * sizeof(Code));
  }

  PivotHeader header_;
  size_t ringed_;
  ByteVector entries_;
  Vector<Bytes> keys_;  // the pivots, then the control keys
  std::span<const Bytes> pivots_;
  Vector<std::array<ControlDistance, 2>> controls_;  // for each key
  Vector<float> origins_;                            // of their positions
  Vector<Level> levels_;
};

}  // namespace

Owned<Sketch> open_pivots(Bytes model, Host& host) {
  if (model.size() < sizeof(PivotHeader)) throw_corrupt("A pivot model is cut short.");
  const auto header = load<PivotHeader>(model.data());
  const Triangle& triangle = header.triangle;
  const bool valid = header.pivots <= kMaxPivots && header.span > 0 && triangle.relaxation >= 1 &&
                     triangle.slack >= 0 && triangle.drift >= 0 && triangle.drift < 1;
  if (!valid) throw_corrupt("A pivot model has an impossible header.");
  const Bytes entries = model.subspan(sizeof header);
  if (header.code_bytes == 1) return make_owned<PivotSketch<uint8_t>>(host, header, entries, host);
  return make_owned<PivotSketch<float>>(host, header, entries, host);
}

}  // namespace metricdb
