// The seam between the tree and what it knows of a metric.
//
// A sketch turns a key into a short code from which a lower bound on its distance to any query
// follows. The tree stores codes and boxes, and never looks inside them.
//
// Every bound is a bound on the distance as the Probe computes it. A row whose distance may be NaN
// has the bound minus infinity, and so has any box over it. No bound is NaN. Codes, boxes and
// models come from pages that may be damaged: any bytes give an answer or an Error, never a crash.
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

// A code is its levels end to end, the most telling first. A level is stored in groups of
// kGroupRows rows, column by column: the first `unit` bytes of each row, then the next `unit`
// bytes of each, and so on. The last column is narrower if `unit` does not divide `width`.
//
// A region has no more rows than 7,680 bytes of its first level hold; see RegionLayout. That level
// is read for every region that its box does not rule out; the others only where rows are left.
struct Level {
  uint16_t width;
  uint16_t unit;
};

// Where a key roughly lies. The tree clusters rows, routes inserts and orders regions by the
// Euclidean distance between positions. They affect speed only. Unused coordinates are zero.
using Position = std::array<uint8_t, 64>;

// What a routing entry knows of all the codes beneath it: a bounding rectangle, pivot rings, masks.
using Box = std::array<uint8_t, 128>;

// Bit i is set while row i of a group may be within the limit.
using GroupMask = uint16_t;

// What a Sieve keeps for a group from one level to the next. The tree may move a row to another
// lane, with its two values. Lanes of rows that are not alive hold anything.
struct GroupState {
  std::array<float, kGroupRows> partial;
  std::array<float, kGroupRows> bound;
};

// One query, prepared against one sketch.
class Sieve {
 public:
  virtual ~Sieve() = default;

  virtual Position position() const = 0;

  // The levels to apply, in order, starting with level 0. Empty if the codes say nothing.
  virtual std::span<const uint8_t> levels() const = 0;

  // Lower bounds for `count` boxes that lie `stride` bytes apart.
  virtual void bound_boxes(const uint8_t* boxes, size_t stride, size_t count, float* bounds) = 0;

  // Called before sift(), and whenever the limit changes. It may be negative or infinite.
  virtual void set_limit(double limit) = 0;

  // Returns whether sift() will issue the queue's prefetches, somewhat faster than it reads codes.
  virtual bool pace(PrefetchQueue& /*queue*/) { return false; }

  // Applies one level to `count` consecutive groups, clearing the bits of rows whose distance is
  // certainly above the limit. Level 0 finds `states` uninitialised. After the last level, `bound`
  // is a lower bound for each row left. Returns the bytes of code that it read.
  // A page is locked during this call and bound_boxes(): they must be quick and call no Probe.
  virtual size_t sift(size_t level, const uint8_t* groups, size_t count, GroupMask* alive,
                      GroupState* states) = 0;
};

// How the tree divides a set of positions in two.
enum class SplitRule {
  kTwoMeans,  // across the line between two cluster centres: round regions
  kOneAxis,   // at a value of the coordinate that varies most: tight masks and rings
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

  // Non-null if distances are expensive enough for the tree to keep centres, covering radii, parent
  // distances and hyperplanes.
  virtual const Triangle* triangle() const { return nullptr; }
  // The key, if any, whose triangle with two coded keys puts them furthest apart.
  virtual std::optional<Bytes> witness(const uint8_t* /*a*/, const uint8_t* /*b*/) const {
    return std::nullopt;
  }

  // Writes the keys' codes end to end. Any valid key has a code that bounds it correctly. Returns
  // how many fit the training badly; many such keys lead to a new training.
  virtual size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& metric,
                        Host& host) const = 0;

  // Whether `code` is a right code for `key`. Override it if encode() may round differently on
  // another processor.
  virtual bool describes(const uint8_t* code, Bytes key, const Metric& metric, Host& host) const;

  virtual Position position(const uint8_t* code) const = 0;

  // A box over one or more codes, or over whatever one or more boxes cover.
  virtual Box enclose_codes(std::span<const uint8_t* const> codes) const = 0;
  virtual Box enclose_boxes(std::span<const Box* const> boxes) const = 0;
  // Makes `box` cover `code` too. Leaves a region's box unchanged if it already does.
  virtual void widen(Box& box, const uint8_t* code) const = 0;
  // The harm of widening `box` for `code`, which an insert adds to the squared distance between
  // positions when it chooses a subtree.
  virtual float widening_cost(const Box& /*box*/, const uint8_t* /*code*/) const { return 0; }

  // `probe` measures from the same query. Both outlive the sieve, and so does this sketch.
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
  uint64_t index_rows;          // how many rows they stand for
  size_t memory_bytes;          // what training may use besides
  SketchOptions options;
};

// Makes the sketches of one operator class.
class SketchFamily {
 public:
  virtual ~SketchFamily() = default;

  virtual bool takes_pivots() const { return false; }
  virtual bool takes_splits() const { return false; }

  // More keys than this would not improve a training.
  virtual size_t sample_rows() const = 0;

  // Returns a model: the bytes that the index stores. An INSERT may be waiting, so it should take
  // about a second at most.
  virtual ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const = 0;

  // The sketch takes over `model`, which was allocated from `host`.
  virtual Owned<Sketch> open(ByteVector model, Host& host) const = 0;
};

}  // namespace metricdb
