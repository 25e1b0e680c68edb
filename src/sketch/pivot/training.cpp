#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "metric/axioms.h"
#include "sketch/pivot/model.h"
#include "sketch/pivot/pivot.h"

namespace metricdb {
namespace {

// The constants in this file were chosen, not measured.

// The manual promises that a build computes at most 100 distances per row. Training and encoding
// get this many of them, and the tree gets the rest.
constexpr size_t kCallsPerRow = 90;
constexpr size_t kTrainingCallsPerRow = 20;
// No more pivots are added once the model is this large.
constexpr size_t kMaxPivotKeyBytes = size_t{4} << 20;
// A smaller sample gets no pivots. It says too little about the scale of the distances, from which
// the allowance for rounding (Triangle::slack) is derived.
constexpr size_t kMinSampleKeys = 16;
// Pivots are chosen for a search radius that returns about this many rows.
constexpr double kTypicalNeighbours = 10;
// Candidates are compared on a subsample of about this many pairs.
constexpr size_t kMaxScoredPairs = 8192;
// How many keys a model stores, at least, to test a user's function on. A change that affects a
// tenth of the values shows in 32 keys 97 times out of 100. A test makes two calls for each key.
constexpr size_t kControlledKeys = 32;

// Chooses pivots greedily. Each pair of sampled keys stands for a query and a row. The next pivot
// is the candidate that rules out the most pairs that earlier pivots did not.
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
    reset_pairs();
  }

  // Returns the pivots, as row numbers of the table. After the first `min_count`, a pivot is added
  // only if it saves a query more distances than the one that it costs.
  Vector<size_t> choose(size_t min_count, size_t max_count) && {
    while (chosen_.size() < max_count) {
      const auto [row, gain] = best_candidate();
      const bool pays = static_cast<double>(gain) * index_rows_ > static_cast<double>(all_pairs_);
      if (!pays && chosen_.size() >= min_count) break;
      if (!pays && rank_ < distances_.size()) {
        // No pivot helps at this radius any more, so choose the remaining ones for a wider one.
        rank_ = 2 * rank_ + 16;
        reset_pairs();
        continue;
      }
      chosen_.push_back(row);
      drop_pairs(row);
    }
    return std::move(chosen_);
  }

 private:
  struct KeyPair {
    uint16_t a;
    uint16_t b;
  };

  // Whether candidate `row`, whose distances are `from`, proves the pair further apart than the
  // radius. Pairs that include the candidate do not count: it rules those out trivially.
  bool rules_out(size_t row, const double* from, KeyPair pair) const {
    const double near = std::min(from[pair.a], from[pair.b]);
    const double far = std::max(from[pair.a], from[pair.b]);
    return (far > (near + radius_) * relaxation_) & (pair.a != row) & (pair.b != row);
  }

  void reset_pairs() {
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
    const auto dropped = [&](KeyPair pair) { return rules_out(row, table_.row(row).data(), pair); };
    pairs_.erase(std::remove_if(pairs_.begin(), pairs_.end(), dropped), pairs_.end());
  }

  std::pair<size_t, size_t> best_candidate() const {
    const size_t step = 1 + pairs_.size() / kMaxScoredPairs;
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
  size_t rank_;               // the index of radius_ in distances_
  double radius_ = 0;
  Vector<KeyPair> pairs_;  // those not yet ruled out
  size_t all_pairs_ = 0;
  Vector<size_t> chosen_;
};

// The range of a pivot's distances, as its start and its width. It leaves out the pivot's distance
// to itself, infinities, and the greatest 1/64 of the others.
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

  // The distance table uses the budget of calls. It has about half as many candidate pivots as
  // keys, or more if the `pivots` option asks for more.
  const size_t asked = std::min<size_t>(set.options.pivots, kMaxPivots);
  const size_t calls =
      std::min<uint64_t>(policy.training_calls, kTrainingCallsPerRow * set.index_rows);
  const auto columns = static_cast<size_t>(std::sqrt(2 * static_cast<double>(calls)));
  sample.resize(std::min(sample.size(), std::max({columns, asked, kMinSampleKeys})));
  size_t candidates = std::clamp(std::max(calls / sample.size(), asked), size_t{1}, sample.size());
  const DistanceTable table(span_of(sample), candidates, metric, host);

  PivotHeader header{};
  header.triangle = check_axioms(table, properties.relaxation, properties.tolerance, host);
  header.scale = table.scale();
  header.whole = properties.whole ? 1 : 0;
  Vector<size_t> chosen(host);
  if (sample.size() >= kMinSampleKeys && table.scale() > header.triangle.slack) {
    header.expensive = policy.expensive ? 1 : 0;
    const size_t affordable = kCallsPerRow - calls / set.index_rows - 1;
    const size_t max_count =
        std::min(candidates, asked > 0 ? asked : std::min(policy.max_pivots, affordable));
    chosen = PivotChooser(table, properties.relaxation, policy.wanted_share, set.index_rows, host)
                 .choose(asked > 0 ? asked : policy.min_pivots, max_count);
  }

  size_t key_bytes = 0;
  size_t beyond_a_byte = 0;
  header.span = std::numeric_limits<double>::min();
  for (const size_t row : chosen) {
    if (key_bytes > kMaxPivotKeyBytes) break;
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
  // Integer distances are stored as bytes if at most a twentieth of them would be capped.
  header.code_bytes =
      properties.whole && 20 * beyond_a_byte <= header.pivots * sample.size() ? 1 : 4;
  store(model.data(), header);
  return model;
}

}  // namespace metricdb
