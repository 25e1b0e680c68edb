#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "metric/axioms.h"
#include "sketch/pivot/model.h"
#include "sketch/pivot/pivot.h"

namespace metricdb {
namespace {

// Training and coding together, which leaves the tree ten of a build's hundred.
constexpr size_t kCallsPerRow = 90;
constexpr size_t kTrainingCallsPerRow = 20;
constexpr size_t kPivotKeyBytes = size_t{4} << 20;
// Fewer keys say too little of the data's scale, on which the slack rests.
constexpr size_t kMinSample = 16;
constexpr double kTypicalNeighbours = 10;
// How many keys a model stores, at least, to test a user's function on. A change that affects a
// tenth of the values shows in 32 keys 97 times out of 100. A test makes two calls for each key.
constexpr size_t kControlledKeys = 32;

// Chooses pivots one at a time. Pairs of sampled keys stand for a query and a row, and the best
// pivot is the one that rules out most of the pairs that earlier pivots left.
class PivotChooser {
 public:
  PivotChooser(const DistanceTable& table, double relaxation, double share, uint64_t index_rows,
               Host& host)
      : table_(table),
        relaxation_(relaxation),
        index_rows_(static_cast<double>(index_rows)),
        host_(host),
        distances_(table.cells().begin(), table.cells().end(), host),
        pairs_(host),
        chosen_(host) {
    std::sort(distances_.begin(), distances_.end());
    distances_.erase(distances_.begin(),
                     std::upper_bound(distances_.begin(), distances_.end(), 0.0));
    share = std::max(share, kTypicalNeighbours / index_rows_);
    rank_ = static_cast<size_t>(share * static_cast<double>(distances_.size()));
    gather_pairs();
  }

  // Returns rows of the table. Past `least`, a pivot must save a query more calls than it costs.
  Vector<size_t> choose(size_t least, size_t most) && {
    while (chosen_.size() < most) {
      const auto [row, gain] = best_candidate();
      const bool pays = static_cast<double>(gain) * index_rows_ > static_cast<double>(all_pairs_);
      if (!pays && chosen_.size() >= least) break;
      if (!pays && rank_ < distances_.size()) {
        // The pivots so far suffice at this radius, so the rest serve wider searches.
        rank_ = 2 * rank_ + 16;
        gather_pairs();
        continue;
      }
      chosen_.push_back(row);
      drop_pairs(row);
    }
    return std::move(chosen_);
  }

 private:
  struct Pair {
    uint16_t a;
    uint16_t b;
  };

  // A candidate rules out the pairs that it is part of, which says nothing of other rows.
  bool rules_out(size_t row, const double* from, Pair pair) const {
    const double near = std::min(from[pair.a], from[pair.b]);
    const double far = std::max(from[pair.a], from[pair.b]);
    return (far > (near + radius_) * relaxation_) & (pair.a != row) & (pair.b != row);
  }

  void gather_pairs() {
    radius_ = distances_.empty() ? 0 : distances_[std::min(rank_, distances_.size() - 1)];
    pairs_.clear();
    for (size_t a = 0; a < table_.keys().size(); ++a) {
      for (size_t b = 0; b < a; ++b)
        pairs_.push_back({static_cast<uint16_t>(a), static_cast<uint16_t>(b)});
    }
    all_pairs_ = pairs_.size();
    for (const size_t row : chosen_) drop_pairs(row);
  }

  void drop_pairs(size_t row) {
    const auto dropped = [&](Pair pair) { return rules_out(row, table_.row(row).data(), pair); };
    pairs_.erase(std::remove_if(pairs_.begin(), pairs_.end(), dropped), pairs_.end());
  }

  std::pair<size_t, size_t> best_candidate() const {
    // This many pairs rank the candidates well enough.
    const size_t step = 1 + pairs_.size() / 8192;
    std::pair<size_t, size_t> best{SIZE_MAX, 0};
    for (size_t row = 0; row < table_.rows(); ++row) {
      if (std::find(chosen_.begin(), chosen_.end(), row) != chosen_.end()) continue;
      host_.check_cancel();
      const double* from = table_.row(row).data();
      size_t gain = 0;
      for (size_t i = 0; i < pairs_.size(); i += step)
        gain += rules_out(row, from, pairs_[i]) ? 1 : 0;
      if (best.first == SIZE_MAX || gain * step > best.second) best = {row, gain * step};
    }
    return best;
  }

  const DistanceTable& table_;
  double relaxation_;
  double index_rows_;
  Host& host_;
  Vector<double> distances_;  // the positive ones, ascending
  size_t rank_;               // of the radius among them
  double radius_ = 0;
  Vector<Pair> pairs_;
  size_t all_pairs_ = 0;
  Vector<size_t> chosen_;
};

// The least distance in a row, and how far above it the bulk of them lie.
std::pair<double, double> spread_of(std::span<const double> row, Host& host) {
  Vector<double> sorted(row.begin(), row.end(), host);
  std::sort(sorted.begin(), sorted.end());
  const auto finite = static_cast<size_t>(
      std::lower_bound(sorted.begin(), sorted.end(), kInfinity) - sorted.begin());
  if (finite < 2) return {0, 0};
  return {sorted[1], sorted[finite - 1 - finite / 64] - sorted[1]};
}

}  // namespace

ByteVector train_pivots(const TrainingSet& set, const Metric& metric,
                        const MetricProperties& properties, const PivotPolicy& policy, Host& host) {
  Vector<Bytes> sample(host);
  for (const Bytes key : set.keys) {
    if (key.size() <= policy.max_key_bytes) sample.push_back(key);
  }
  if (sample.empty()) sample.push_back(set.keys[0]);

  // The table has about half as many candidates as keys, unless that is too few to choose from.
  const size_t asked = std::min<size_t>(set.options.pivots, kMaxPivots);
  const size_t calls =
      std::min<uint64_t>(policy.training_calls, kTrainingCallsPerRow * set.index_rows);
  const auto columns = static_cast<size_t>(std::sqrt(2 * static_cast<double>(calls)));
  sample.resize(std::min(sample.size(), std::max({columns, asked, kMinSample})));
  size_t candidates = std::clamp(std::max(calls / sample.size(), asked), size_t{1}, sample.size());
  const DistanceTable table(span_of(sample), candidates, metric, host);

  PivotHeader header{};
  header.triangle = check_axioms(table, properties.relaxation, properties.tolerance, host);
  header.scale = table.scale();
  header.whole = properties.whole ? 1 : 0;
  Vector<size_t> chosen(host);
  if (sample.size() >= kMinSample && table.scale() > header.triangle.slack) {
    header.expensive = policy.expensive ? 1 : 0;
    const size_t affordable = kCallsPerRow - calls / set.index_rows - 1;
    const size_t most =
        std::min(candidates, asked > 0 ? asked : std::min(policy.max_pivots, affordable));
    chosen = PivotChooser(table, properties.relaxation, policy.wanted_share, set.index_rows, host)
                 .choose(asked > 0 ? asked : policy.min_pivots, most);
  }

  size_t key_bytes = 0;
  size_t beyond_a_byte = 0;
  header.span = std::numeric_limits<double>::min();
  for (const size_t row : chosen) {
    if (key_bytes > kPivotKeyBytes) break;
    key_bytes += sample[row].size();
    header.span = std::max(header.span, spread_of(table.row(row), host).second);
    ++header.pivots;
    beyond_a_byte += std::ranges::count_if(table.row(row), [](double d) { return d > 255; });
  }
  chosen.resize(header.pivots);
  // An index with no pivots stores no distances, so a change of the function cannot harm it.
  if (properties.may_change && header.pivots > 0) {
    for (size_t row = 0; row < table.rows() && chosen.size() < kControlledKeys; ++row) {
      if (std::find(chosen.begin(), chosen.end(), row) == chosen.end()) chosen.push_back(row);
    }
    header.controls = chosen.size() - header.pivots;
  }

  ByteVector model(sizeof header, host);
  for (size_t i = 0; i < chosen.size(); ++i) {
    const double origin = spread_of(table.row(chosen[i]), host).first;
    const PivotEntry entry{static_cast<uint32_t>(sample[chosen[i]].size()),
                           round_down(std::min(origin, 1e38))};
    append(model, bytes_of(&entry));
    append(model, sample[chosen[i]]);
    for (const size_t other : chosen) {
      const float distance = control_value(table.row(chosen[i])[other]);
      append(model, bytes_of(&distance));
    }
  }
  header.code_bytes =
      properties.whole && 20 * beyond_a_byte <= header.pivots * sample.size() ? 1 : 4;
  store(model.data(), header);
  return model;
}

}  // namespace metricdb
