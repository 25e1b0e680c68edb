#include "sketch/pivot/pivot.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "sketch/pivot/kernels.h"
#include "sketch/pivot/model.h"

namespace metricdb {
namespace {

// Lowers a bound by more than the rounding errors of a float code and of the kernels' arithmetic.
constexpr double kFloatMargin = 1 - 0x1p-21;

// Training is due once a model has lost one key in so many. Training makes inserts compute every
// row's code again, so a small loss is tolerated. Chosen, not fitted.
constexpr size_t kKeysPerDroppedKey = 3;
// With fewer keys left, a change to a user's function would too easily go unnoticed. The model then
// gives up all its bounds, so that no result rests on old distances. Chosen, not fitted.
constexpr size_t kMinControlledKeys = 8;

// A pivot or a control key.
struct StoredKey {
  float origin;
  std::optional<Bytes> key;  // none if it has been dropped
  Bytes distances;           // a float for each of the model's keys
};

Vector<StoredKey> read_keys(const PivotHeader& header, Bytes rest, Host& host) {
  const auto take = [&](size_t bytes) {
    if (rest.size() < bytes) throw_corrupt("A pivot is cut short.");
    return std::exchange(rest, rest.subspan(bytes)).first(bytes);
  };
  Vector<StoredKey> keys(header.pivots + header.controls, host);
  for (StoredKey& stored : keys) {
    const auto entry = load<PivotEntry>(take(sizeof(PivotEntry)).data());
    stored.origin = entry.origin;
    if (entry.key_bytes == PivotEntry::kDropped) continue;
    stored.key = take(entry.key_bytes);
    stored.distances = take(keys.size() * sizeof(float));
  }
  return keys;
}

PivotHeader read_header(Bytes model) {
  if (model.size() < sizeof(PivotHeader)) throw_corrupt("A pivot model is cut short.");
  const auto header = load<PivotHeader>(model.data());
  const Triangle& triangle = header.triangle;
  const bool valid = header.pivots <= kMaxPivots && header.span > 0 && triangle.relaxation >= 1 &&
                     triangle.slack >= 0 && triangle.drift >= 0 && triangle.drift < 1;
  if (!valid) throw_corrupt("A pivot model has an impossible header.");
  return header;
}

template <class Code>
class PivotSketch final : public Sketch {
 public:
  PivotSketch(const PivotHeader& header, Bytes entries, Host& host)
      : header_(header),
        boxed_pivots_(std::min<size_t>(header.pivots, kMaxBoxedPivots)),
        entries_(entries.begin(), entries.end(), host),
        keys_(host),
        stored_(read_keys(header, span_of(entries_), host)),
        columns_(host),
        dropped_(host),
        origins_(host),
        levels_(host) {
    for (size_t number = 0; number < stored_.size(); ++number) {
      const StoredKey& stored = stored_[number];
      if (stored.key) keys_.push_back(*stored.key);
      if (number >= header.pivots) continue;
      (stored.key ? columns_ : dropped_).push_back(number);
      origins_.push_back(stored.origin);
    }
    pivots_ = span_of(keys_).first(columns_.size());
    size_t widest = kFirstLevelPivots * sizeof(Code);
    for (size_t left = header.pivots * sizeof(Code); left > 0; widest = kMaxLevelBytes) {
      levels_.push_back({static_cast<uint16_t>(std::min(left, widest)), sizeof(Code)});
      left -= levels_.back().width;
    }
  }

  std::span<const Level> levels() const override { return span_of(levels_); }
  SketchSummary summary() const override {
    return {.name = "pivots", .pivots = static_cast<uint32_t>(pivots_.size())};
  }
  std::span<const Bytes> copied_keys() const override { return span_of(keys_); }
  bool needs_training() const override {
    const auto is_depleted = [](size_t left, size_t trained) {
      return left < trained && (trained - left) * kKeysPerDroppedKey >= trained;
    };
    return is_depleted(pivots_.size(), header_.pivots) || is_depleted(keys_.size(), stored_.size());
  }
  std::span<const size_t> dropped_pivots() const override { return span_of(dropped_); }
  bool has_expensive_distances() const override { return header_.expensive != 0; }
  const Triangle& triangle() const override { return header_.triangle; }

  std::optional<Bytes> witness(const uint8_t* a, const uint8_t* b) const override {
    std::optional<Bytes> best;
    double greatest = 0;
    for (size_t i = 0; i < pivots_.size(); ++i) {
      const double x = code_at(a, columns_[i]);
      const double y = code_at(b, columns_[i]);
      if (const double bound = header_.triangle.lower(x, x, y, y); bound > greatest) {
        greatest = bound;
        best = pivots_[i];
      }
    }
    return best;
  }

  size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& metric,
                Host& host) const override {
    if (header_.pivots == 0) return 0;
    size_t outliers = 0;
    for (const Bytes key : keys) {
      std::array<double, kMaxPivots> distances;
      metric.probe(key, host)->measure_all(pivots_, kMaxStoredDistance, distances.data(), host);
      write_code(distances.data(), codes);
      codes += header_.pivots * sizeof(Code);
      double nearest = kInfinity;
      for (size_t i = 0; i < pivots_.size(); ++i) nearest = std::min(nearest, distances[i]);
      if (nearest > header_.scale) ++outliers;
    }
    return outliers;
  }

  // Allows for rounding, since a user's function may give other bits with another maths library.
  bool describes(const uint8_t* code, Bytes key, const Metric& metric, Host& host) const override {
    std::array<uint8_t, kMaxPivots * sizeof(Code)> fresh;
    encode({&key, 1}, fresh.data(), metric, host);
    return std::ranges::all_of(
        columns_, [&](size_t i) { return agrees(code_at(code, i), code_at(fresh.data(), i)); });
  }

  // Measures from each key to the nearest and the farthest of the others.
  bool was_trained_with(const Metric& metric, Host& host) const override {
    for (const StoredKey& from : stored_) {
      if (!from.key) continue;
      Vector<std::pair<float, size_t>> others(host);
      for (size_t to = 0; to < stored_.size(); ++to) {
        const auto distance = load<float>(&from.distances[to * sizeof(float)]);
        // Equal keys stay at distance 0 under any metric, and so would show nothing.
        if (stored_[to].key && distance > 0) others.emplace_back(distance, to);
      }
      if (others.empty()) continue;
      const Owned<Probe> probe = metric.probe(*from.key, host);
      const auto [nearest, farthest] = std::ranges::minmax(span_of(others));
      for (const auto& [distance, to] : {nearest, farthest}) {
        if (!agrees(distance,
                    control_value(probe->distance(stored_[to].key.value_or(Bytes{}), kInfinity))))
          return false;
      }
    }
    return true;
  }

  Position position(const uint8_t* code) const override {
    Position position{};
    for (const size_t i : columns_) {
      if (i >= position.size()) break;
      const double share = (code_at(code, i) - static_cast<double>(origins_[i])) / header_.span;
      position[i] = share > 0 ? static_cast<uint8_t>(255 * std::min(share, 1.0)) : 0;
    }
    return position;
  }

  Box enclose_codes(std::span<const uint8_t* const> codes) const override {
    Box box{};
    std::copy_n(codes[0], boxed_pivots_ * sizeof(Code), box.data());
    for (const uint8_t* code : codes) widen(box, code);
    return box;
  }

  Box enclose_boxes(std::span<const Box* const> boxes) const override {
    Box box = *boxes[0];
    for (const Box* other : boxes) {
      widen(box, other->data());
      widen(box, other->data() + kHalfBoxBytes);
    }
    return box;
  }

  void widen(Box& box, const uint8_t* code) const override {
    for (size_t i = 0; i < boxed_pivots_; ++i) {
      uint8_t* least = box.data() + i * sizeof(Code);
      store(least, std::min(load<Code>(least), code_at(code, i)));
      store(least + kHalfBoxBytes, std::max(load<Code>(least + kHalfBoxBytes), code_at(code, i)));
    }
  }

  Owned<Sieve> sieve(Bytes /*query*/, Probe& probe, Host& host) const override {
    return make_owned<PivotSieve>(host, *this, probe, host);
  }

 private:
  static constexpr bool kByteCodes = sizeof(Code) == 1;
  static constexpr size_t kMaxBoxedPivots = kHalfBoxBytes / sizeof(Code);
  static constexpr size_t kFirstLevelPivots = kByteCodes ? 16 : 8;
  // Greater distances are stored as this one. Capping both never increases a difference of two.
  static constexpr double kMaxStoredDistance = kByteCodes ? 255 : 0x1p126;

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
      probe.measure_all(sketch.pivots_, kMaxStoredDistance, distances.data(), host);
      sketch.write_code(distances.data(), code.data());
      // The column of a dropped pivot keeps the range from 0 to infinity, which rules nothing out.
      for (size_t pivot = 0; pivot < sketch.pivots_.size(); ++pivot) {
        const double distance = distances[pivot];
        const size_t i = sketch.columns_[pivot];
        low_[i] = round_down(
            std::clamp(distance * shrink - slack, 0.0, kMaxStoredDistance * kFloatMargin));
        if (distance < kMaxStoredDistance) high_[i] = round_up(distance + slack);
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

  // distances[i] is to pivots_[i].
  void write_code(const double* distances, uint8_t* code) const {
    for (const size_t column : dropped_) store(code + column * sizeof(Code), Code{});
    for (size_t i = 0; i < pivots_.size(); ++i)
      store(code + columns_[i] * sizeof(Code),
            static_cast<Code>(std::min(distances[i], kMaxStoredDistance)));
  }

  static Code code_at(const uint8_t* code, size_t pivot) {
    return load<Code>(code + pivot * sizeof(Code));
  }

  PivotHeader header_;
  size_t boxed_pivots_;
  ByteVector entries_;
  Vector<Bytes> keys_;  // those not dropped: the pivots, then the control keys
  std::span<const Bytes> pivots_;
  Vector<StoredKey> stored_;
  Vector<size_t> columns_;  // where in a code the distance to each of pivots_ lies
  Vector<size_t> dropped_;  // the other columns
  Vector<float> origins_;   // see PivotEntry::origin
  Vector<Level> levels_;
};

}  // namespace

ByteVector without_keys(Bytes model, std::span<const size_t> which, Host& host) {
  PivotHeader header = read_header(model);
  Vector<StoredKey> keys = read_keys(header, model.subspan(sizeof header), host);
  size_t seen = 0;
  for (StoredKey& stored : keys) {
    if (stored.key && std::ranges::binary_search(which, seen++)) stored.key.reset();
  }
  if (header.expensive != 0 && seen - which.size() < kMinControlledKeys) {
    header.expensive = 0;
    for (StoredKey& stored : keys) stored.key.reset();
  }

  ByteVector result(host);
  append(result, bytes_of(&header));
  for (const StoredKey& stored : keys) {
    const PivotEntry entry{
        stored.key ? static_cast<uint32_t>(stored.key->size()) : PivotEntry::kDropped,
        stored.origin};
    append(result, bytes_of(&entry));
    if (!stored.key) continue;
    append(result, *stored.key);
    append(result, stored.distances);
  }
  return result;
}

Owned<Sketch> open_pivots(Bytes model, Host& host) {
  const PivotHeader header = read_header(model);
  const Bytes entries = model.subspan(sizeof header);
  if (header.code_bytes == 1) return make_owned<PivotSketch<uint8_t>>(host, header, entries, host);
  return make_owned<PivotSketch<float>>(host, header, entries, host);
}

}  // namespace metricdb
