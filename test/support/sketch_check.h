// Checks a sketch against the contract of sketch/sketch.h, by brute force over its metric.
#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/random.h"
#include "base/rounding.h"
#include "sketch/group.h"
#include "sketch/sketch.h"
#include "support/test_host.h"

namespace metricdb::testing {

using Key = std::vector<uint8_t>;
using Keys = std::vector<Key>;

// Runs `body` once on each instruction set that the machine has.
template <class Body>
void for_each_target(Body body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    hwy::SetSupportedTargetsForTest(0);
  }
}

// A sketch trained on some keys, and other or the same keys coded with it.
class SketchCheck {
 public:
  // `metric` and `family` outlive the check. The training pretends to stand for `index_rows`.
  SketchCheck(const Metric& metric, const SketchFamily& family, const Keys& training, Keys rows,
              SketchOptions options = {}, uint64_t index_rows = 100000)
      : metric_(metric), family_(family), rows_(std::move(rows)) {
    const std::vector<Bytes> keys(training.begin(), training.end());
    const ByteVector model = family.train({keys, index_rows, 64 << 20, options}, metric, host_);
    model_.assign(model.begin(), model.end());
    sketch_ = open(model_);
    codes_.resize(rows_.size() * sketch_->code_bytes());
    const std::vector<Bytes> row_keys(rows_.begin(), rows_.end());
    misfits_ = sketch_->encode(row_keys, codes_.data(), metric, host_);
  }

  const Sketch& sketch() const { return *sketch_; }
  size_t model_bytes() const { return model_.size(); }
  size_t misfits() const { return misfits_; }

  // The whole contract: codes made on one instruction set must serve on all the others.
  void check(const Keys& queries) {
    check_limits();
    check_widening();
    for_each_target([&] {
      for (size_t row = 0; row < rows_.size(); row += 1 + rows_.size() / 16) {
        EXPECT_TRUE(sketch_->describes(code(row), rows_[row], metric_, host_)) << "row " << row;
      }
      for (size_t i = 0; i < queries.size() && !::testing::Test::HasFailure(); ++i) {
        SCOPED_TRACE(::testing::Message() << "query " << i);
        check_query(queries[i]);
      }
    });
  }

  // The share of rows that the codes leave at the distance of each query's kth neighbour.
  double surviving_share(const Keys& queries, size_t k) {
    size_t survivors = 0;
    for (const Key& query : queries) {
      const Owned<Probe> probe = metric_.probe(query, host_);
      const Owned<Sieve> sieve = sketch_->sieve(query, *probe, host_);
      const std::vector<double> limits = ascending(distances(*probe));
      const Sifted sifted = sift(*sketch_, *sieve, codes_, limits.at(k - 1), kAllLanes);
      for (size_t row = 0; row < rows_.size(); ++row) survivors += sifted.has(row) ? 1 : 0;
    }
    return static_cast<double>(survivors) / static_cast<double>(queries.size() * rows_.size());
  }

  // Damaged models, codes, boxes and keys must give an answer or an Error. Sanitizers judge.
  void check_damage(const Key& query, int rounds = 100) {
    Random random(model_.size());
    EXPECT_TRUE(survives_use(model_, query, random));
    for (int round = 0; round < rounds; ++round) {
      Key model = model_;
      if (round % 4 == 0) model.resize(random.below(model.size() + 9));
      // Sizes and counts come first in a model, and do the most harm.
      const size_t reach = round % 2 == 0 ? model.size() : std::min<size_t>(model.size(), 64);
      for (int i = 0; i <= round % 3 && reach > 0; ++i) model[random.below(reach)] = random.next();
      survives_use(model, query, random);

      Key key = rows_[random.below(rows_.size())];
      if (round % 2 == 0) key.resize(random.below(key.size() + 9));
      for (uint8_t& byte : key) byte = random.below(4) == 0 ? random.next() : byte;
      succeeds([&] { metric_.probe(query, host_)->distance(key, kInfinity); });
      succeeds([&] { sketch_->describes(code(0), key, metric_, host_); });
    }
  }

 private:
  static constexpr GroupMask kAllLanes = 0xffff;

  struct Sifted {
    bool has(size_t row) const { return (alive[row / kGroupRows] >> row % kGroupRows & 1) != 0; }
    float bound(size_t row) const { return states[row / kGroupRows].bound[row % kGroupRows]; }

    std::vector<GroupMask> alive;
    std::vector<GroupState> states;
  };

  const uint8_t* code(size_t row) const { return codes_.data() + row * sketch_->code_bytes(); }

  Owned<Sketch> open(const Key& model) {
    return family_.open(ByteVector(model.begin(), model.end(), host_), host_);
  }

  std::vector<double> distances(Probe& probe) const {
    std::vector<double> result;
    result.reserve(rows_.size());
    for (const Key& row : rows_) result.push_back(probe.distance(row, kInfinity));
    return result;
  }

  static std::vector<double> ascending(std::vector<double> values) {
    std::erase_if(values, [](double value) { return std::isnan(value); });
    std::sort(values.begin(), values.end());
    return values;
  }

  // Sifts the rows in `lanes` of each group. All that the sieve must ignore is filled with ones.
  Sifted sift(const Sketch& sketch, Sieve& sieve, const Key& codes, double limit,
              GroupMask lanes) const {
    const size_t count = (rows_.size() + kGroupRows - 1) / kGroupRows;
    Sifted sifted{std::vector<GroupMask>(count, lanes), std::vector<GroupState>(count)};
    sifted.alive.back() &= kAllLanes >> (count * kGroupRows - rows_.size());
    std::memset(sifted.states.data(), 0xff, count * sizeof(GroupState));
    sieve.set_limit(limit);
    const size_t code_bytes = sketch.code_bytes();
    for (const uint8_t index : sieve.levels()) {
      const Level level = sketch.levels()[index];
      size_t offset = 0;
      for (const Level& earlier : sketch.levels().first(index)) offset += earlier.width;
      Key groups(count * group_bytes(level), 0xff);
      for (size_t row = 0; row < rows_.size(); ++row) {
        if (!sifted.has(row)) continue;
        put_lane(level, &groups[row / kGroupRows * group_bytes(level)], row % kGroupRows,
                 &codes[row * code_bytes + offset]);
      }
      const std::vector<GroupMask> before = sifted.alive;
      EXPECT_LE(sieve.sift(index, groups.data(), count, sifted.alive.data(), sifted.states.data()),
                groups.size());
      for (size_t i = 0; i < count; ++i) EXPECT_EQ(sifted.alive[i] & ~before[i], 0) << "revived";
    }
    return sifted;
  }

  void check_limits() const {
    EXPECT_LE(model_.size(), kMaxModelBytes);
    EXPECT_LE(sketch_->code_bytes(), kMaxCodeBytes);
    EXPECT_LE(sketch_->levels().size(), kMaxLevels);
    size_t widest = kMaxFirstLevelBytes;
    for (const Level& level : sketch_->levels()) {
      EXPECT_TRUE(level.unit > 0 && level.width > 0 && level.width <= widest);
      widest = kMaxLevelBytes;
    }
  }

  Box enclose(size_t first, size_t end) const {
    std::vector<const uint8_t*> codes;
    for (size_t row = first; row < end; ++row) codes.push_back(code(row));
    return sketch_->enclose_codes(codes);
  }

  void check_widening() const {
    const Box whole = enclose(0, rows_.size());
    Box widened = whole;
    for (size_t row = 0; row < rows_.size(); ++row) sketch_->widen(widened, code(row));
    EXPECT_EQ(widened, whole) << "widening changed a box that covered the code";
  }

  void check_query(const Key& query) {
    const Owned<Probe> probe = metric_.probe(query, host_);
    const Owned<Sieve> sieve = sketch_->sieve(query, *probe, host_);
    const std::vector<double> truth = distances(*probe);
    check_boxes(*sieve, truth);
    if (!sieve->levels().empty()) {
      ASSERT_EQ(sieve->levels()[0], 0);
    }

    const std::vector<double> sorted = ascending(truth);
    std::vector<double> limits = {kInfinity, -kInfinity, 0, -1};
    for (size_t rank = 0; rank < sorted.size(); rank = 3 * rank + 1) limits.push_back(sorted[rank]);
    if (!sorted.empty()) limits.push_back(sorted.back());
    for (const double limit : limits) {
      check_limit(*sieve, truth, limit, kAllLanes);
      check_probe(*probe, truth, limit);
    }
    check_limit(*sieve, truth, limits.back(), 0x0410);
  }

  void check_limit(Sieve& sieve, const std::vector<double>& truth, double limit, GroupMask lanes) {
    if (sieve.levels().empty()) return;
    const Sifted sifted = sift(*sketch_, sieve, codes_, limit, lanes);
    for (size_t row = 0; row < rows_.size(); ++row) {
      if ((lanes >> row % kGroupRows & 1) == 0) continue;
      if (sifted.has(row)) {
        ASSERT_LE(sifted.bound(row), highest_bound(truth[row])) << "row " << row;
      } else {
        ASSERT_GT(truth[row], limit) << "lost row " << row;
      }
    }
  }

  void check_probe(Probe& probe, const std::vector<double>& truth, double limit) const {
    for (size_t row = 0; row < rows_.size(); row += 1 + rows_.size() / 16) {
      const double found = probe.distance(rows_[row], limit);
      if (truth[row] > limit) {
        ASSERT_TRUE(found > limit && found <= truth[row]) << "row " << row << " gave " << found;
      } else {
        ASSERT_TRUE(found == truth[row] || (std::isnan(found) && std::isnan(truth[row])));
      }
    }
  }

  // Boxes over runs of 1 to 9 rows, each made in all three ways.
  void check_boxes(Sieve& sieve, const std::vector<double>& truth) const {
    std::vector<Box> boxes;
    std::vector<double> highest;
    for (size_t first = 0, size = 1; first + size <= rows_.size(); size = size % 9 + 1) {
      const Box head = enclose(first, first + 1);
      const Box tail = enclose(first + (size > 1 ? 1 : 0), first + size);
      const std::array<const Box*, 2> parts = {&head, &tail};
      Box widened = head;
      double nearest = kInfinity;
      for (size_t row = first; row < first + size; ++row) {
        sketch_->widen(widened, code(row));
        nearest = std::min(nearest, highest_bound(truth[row]));
      }
      boxes.insert(boxes.end(),
                   {enclose(first, first + size), widened, sketch_->enclose_boxes(parts)});
      highest.resize(boxes.size(), nearest);
      first += size;
    }
    std::vector<float> bounds(boxes.size());
    sieve.bound_boxes(boxes.front().data(), sizeof(Box), boxes.size(), bounds.data());
    for (size_t i = 0; i < boxes.size(); ++i) ASSERT_LE(bounds[i], highest[i]) << "box " << i;
  }

  static double highest_bound(double distance) {
    return std::isnan(distance) ? -kInfinity : distance;
  }

  template <class Body>
  static bool succeeds(Body body) {
    try {
      body();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // Opens `model` and gives it random codes and boxes.
  bool survives_use(const Key& model, const Key& query, Random& random) {
    return succeeds([&] {
      const Owned<Sketch> sketch = open(model);
      Key codes(rows_.size() * sketch->code_bytes());
      const Bytes key = rows_[0];
      sketch->encode({&key, 1}, codes.data(), metric_, host_);
      Box box;
      for (uint8_t& byte : codes) byte = random.next();
      for (uint8_t& byte : box) byte = random.next();
      sketch->position(codes.data());
      sketch->widening_cost(box, codes.data());
      const Owned<Probe> probe = metric_.probe(query, host_);
      const Owned<Sieve> sieve = sketch->sieve(query, *probe, host_);
      float bound = 0;
      sieve->bound_boxes(box.data(), sizeof box, 1, &bound);
      sieve->position();
      sketch->widen(box, codes.data());
      sift(*sketch, *sieve, codes, kInfinity, kAllLanes);
    });
  }

  TestHost host_;
  const Metric& metric_;
  const SketchFamily& family_;
  Keys rows_;
  Key model_;
  Owned<Sketch> sketch_;
  Key codes_;
  size_t misfits_ = 0;
};

}  // namespace metricdb::testing
