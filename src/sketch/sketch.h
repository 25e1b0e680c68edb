// The interface between the tree and a distance's lower bounds. src/README.md defines the terms.
//
// A sketch turns a key into a short code. The code gives a lower bound on the key's distance to any
// query, and a box does the same for many codes. The tree stores both as opaque bytes.
//
// Every bound holds for the distance as the Probe computes it, rounding included. A row whose
// distance may be NaN has the bound minus infinity, and so has any box that covers it. No bound is
// NaN. Codes, boxes and models come from pages that may be damaged: any bytes must give an answer
// or an Error, never a crash.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/bytes.h"
#include "base/host.h"
#include "base/prefetch_queue.h"
#include "metric/metric.h"
#include "metric/triangle.h"

namespace metricdb {

inline constexpr size_t kGroupRows = 16;
inline constexpr size_t kMaxLevels = 128;
inline constexpr size_t kMaxFirstLevelBytes = 64;
inline constexpr size_t kMaxLevelBytes = 128;
inline constexpr size_t kMaxCodeBytes = 2048;
inline constexpr size_t kMaxModelBytes = size_t{15} << 20;  // a model has to fit one blob

// One part of a code. A code is its levels concatenated, with those that prune best first.
//
// A level is stored in groups of kGroupRows rows, column by column, so that SIMD handles a group at
// once: the first `unit` bytes of each row, then the next `unit` bytes of each, and so on. The last
// column is narrower if `unit` does not divide `width`.
//
// Level 0 of all of a region's rows must fit 7,680 bytes of its head page; see RegionLayout. It is
// read for every region that its box does not rule out. Later levels are read only for groups in
// which some row is still a candidate.
struct Level {
  uint16_t width;  // bytes per row
  uint16_t unit;   // bytes per row in one column
};

// A key's approximate location, as a point with one byte per coordinate. The tree clusters rows,
// routes inserts and orders regions by the Euclidean distance between positions. They affect speed
// only. Unused coordinates are zero.
using Position = std::array<uint8_t, 64>;

// A summary of all the codes under one entry of the tree, like a GiST key. Depending on the sketch
// it is a bounding rectangle, a range of distances to each pivot, or bit masks.
using Box = std::array<uint8_t, 128>;

// Bit i is set while row i of a group is a candidate: no level has ruled it out yet.
using GroupMask = uint16_t;

// What a Sieve carries from one level to the next for each row of a group. The tree may move a row,
// with both its values, to another lane. The values of rows that were ruled out are undefined.
struct GroupState {
  std::array<float, kGroupRows> partial;  // the sieve's own running total
  std::array<float, kGroupRows> bound;    // see Sieve::sift()
};

// One query, prepared for computing lower bounds from the codes and boxes of one sketch.
class Sieve {
 public:
  virtual ~Sieve() = default;

  virtual Position position() const = 0;

  // The levels to apply, in order, starting with level 0. Empty if codes give no bound for this
  // query.
  virtual std::span<const uint8_t> levels() const = 0;

  // False if the query is of a kind that no key is, such as one with weights. What searches for the
  // index's own keys have shown about its position and its levels then does not apply.
  virtual bool sifts_as_for_a_key() const { return true; }

  // Lower bounds for `count` boxes that lie `stride` bytes apart.
  virtual void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) = 0;

  // Sets the greatest distance that a result may have, which may be negative or infinite. Called
  // before sift(), and whenever the limit changes.
  virtual void set_limit(double limit) = 0;

  // Returns whether sift() will issue the queue's prefetches, somewhat faster than it reads codes.
  virtual bool interleave_prefetches(PrefetchQueue& /*queue*/) { return false; }

  // Applies one level to `count` consecutive groups, clearing the bits of rows whose distance is
  // certainly above the limit. Level 0 finds `states` uninitialised. After the last level, `bound`
  // is a lower bound for each row left. Returns the bytes of code that it read.
  // A page is locked during this call and bound_boxes(): they must be quick and call no Probe.
  virtual size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
                      GroupState* states) = 0;
};

// How the tree divides a set of positions in two.
enum class SplitRule {
  kTwoMeans,  // between two cluster centres, which gives compact regions
  kOneAxis,   // on the coordinate that varies most, which gives tight boxes of bits or pivots
};

// What metric_index_info() shows of a sketch.
struct SketchSummary {
  const char* name = "none";
  uint32_t pivots = 0;
  uint32_t coded_dimensions = 0;
  uint32_t splits = 0;
};

// A trained sketch. It is immutable and is cached for the life of a connection, so it keeps no
// Metric: calls that need one are given it.
class Sketch {
 public:
  virtual ~Sketch() = default;

  virtual std::span<const Level> levels() const = 0;
  virtual SketchSummary summary() const = 0;
  virtual SplitRule split_rule() const { return SplitRule::kTwoMeans; }

  // True if a distance costs so much that the tree should spend memory and arithmetic to avoid one.
  // It then keeps centres, covering radii, parent distances and hyperplanes, and smaller regions.
  virtual bool has_expensive_distances() const { return false; }
  // The triangle inequality that computed distances obey. Used only if they are expensive.
  virtual const Triangle& triangle() const { return kExactTriangle; }
  // The pivot that gives the greatest lower bound on the distance between two coded keys, if there
  // are pivots. A function that is not a metric most likely breaks the triangle inequality there.
  virtual std::optional<Bytes> witness(const uint8_t* /*a*/, const uint8_t* /*b*/) const {
    return std::nullopt;
  }

  // The keys of rows that the model has copies of, such as pivots.
  virtual std::span<const Bytes> copied_keys() const { return {}; }
  // The original numbers of the pivots that SketchFamily::drop_keys() has removed. The coordinate
  // of that number, if there is one, is now zero in every position.
  virtual std::span<const size_t> dropped_pivots() const { return {}; }
  // Whether so many keys have been dropped that the index should train a new model.
  virtual bool needs_training() const { return false; }

  // Writes the keys' codes, concatenated. Every valid key gets a code whose bounds are correct.
  // Returns how many keys are outliers to the model; many outliers make the index train again.
  virtual size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& metric,
                        Host& host) const = 0;

  // Whether `code` is a valid code for `key`, for verifying an index. The default encodes the key
  // and compares. Override it if encode() may round differently on another processor.
  virtual bool describes(const uint8_t* code, Bytes key, const Metric& metric, Host& host) const;

  // False if `metric` no longer gives the distances that the model recorded in training.
  virtual bool was_trained_with(const Metric& /*metric*/, Host& /*host*/) const { return true; }

  virtual Position position(const uint8_t* code) const = 0;

  // A box over one or more codes, or over whatever one or more boxes cover.
  virtual Box enclose_codes(std::span<const uint8_t* const> codes) const = 0;
  virtual Box enclose_boxes(std::span<const Box* const> boxes) const = 0;
  // Enlarges `box` to cover `code`. A region's box that already covers it is left unchanged.
  virtual void widen(Box& box, const uint8_t* code) const = 0;
  // The penalty, as in GiST, for enlarging `box` to cover `code`. An insert chooses the subtree
  // with the least sum of this and the squared distance between positions.
  virtual float widening_cost(const Box& /*box*/, const uint8_t* /*code*/) const { return 0; }

  // Prepares a query. `probe` is for the same query. Both, and this sketch, must outlive the sieve.
  virtual Owned<Sieve> sieve(Bytes query, Probe& probe, Host& host) const = 0;

  size_t code_bytes() const;
};

// The index options. Zero means that the sketch chooses.
struct SketchOptions {
  uint32_t pivots = 0;
  uint32_t splits = 0;
};

struct TrainingSet {
  std::span<const Bytes> keys;  // one or more, in random order, perhaps all equal
  uint64_t index_rows;          // the number of rows that `keys` were sampled from
  size_t memory_bytes;          // the budget for training, not counting the keys
  SketchOptions options;
};

// Trains models for one operator class, and opens a stored model as a Sketch.
class SketchFamily {
 public:
  virtual ~SketchFamily() = default;

  // Raise it when models, codes or boxes change their meaning. Indexes of this family then need a
  // REINDEX, and other indexes do not.
  virtual uint32_t model_version() const { return 1; }

  // The largest sample that training has a use for.
  virtual size_t sample_rows() const = 0;

  // Returns a model: the bytes that the index stores. An INSERT may be waiting, so it should take
  // about a second at most.
  virtual ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const = 0;

  // The sketch takes over `model`, which was allocated from `host`.
  virtual Owned<Sketch> open(ByteVector model, Host& host) const = 0;

  // Returns the model without the keys at the given ascending indexes of Sketch::copied_keys().
  // Codes and boxes that were made with the model stay valid. It computes no distance.
  virtual ByteVector drop_keys(Bytes model, std::span<const size_t> /*which*/, Host& host) const {
    return {model.begin(), model.end(), host};
  }
};

}  // namespace metricdb
