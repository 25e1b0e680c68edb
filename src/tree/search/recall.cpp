#include "tree/search/recall.h"

#include <numeric>

namespace metricdb {
namespace {

// The trials see too few misses to vouch for more.
constexpr double kHighestRecall = 0.995;
// The setting whose shares tell usual queries from unusual ones, whatever recall is wanted.
constexpr double kUsualRecall = 0.95;
// A search's furthest rows are missed up to so many times as often as its average row. Fitted to
// the benchmark's vectors and to uniform points in few dimensions.
constexpr double kMissesAtEdge = 5;
// These three were fitted so that the benchmark's sets meet every setting.
// Users' queries are not the sample, so it has to miss at most this share of what they may.
constexpr double kCaution = 0.5;
// Of those misses, each level may cause this share. Patience saves most and gets the rest, but not
// all: where it is the only shortcut, nothing would even out the luck of the sample.
constexpr double kShareOfALevel = 0.125;
constexpr double kShareOfPatience = 0.55;

// The earliest bucket that loses at most `most` of the neighbours, which are taken from `allowed`.
size_t spend(const Calibration::Histogram& needs, double most, double& allowed) {
  size_t bucket = kLastBucket;
  // Even a shortcut that loses nothing in one sample would lose, on average, one row of the next.
  double misses = 1;
  while (bucket > 0 && misses + needs[bucket] <= most) misses += needs[bucket--];
  if (bucket < kLastBucket) allowed -= misses;
  return bucket;
}

// Assumes the worst: that no two shortcuts lose the same row.
Buckets choose_buckets(const Calibration& calibration, size_t size, double recall) {
  const Calibration::Needs& needs = calibration.needs[size];
  // A search for few rows is observed mostly through stand-ins for its nearest neighbours.
  const double caution = kCalibratedRows[size] < kNeighboursPerTrial ? kCaution / 2 : kCaution;
  const double all = (1 - recall) * caution * std::reduce(needs[0].begin(), needs[0].end(), 0U);
  double left = all;
  Buckets buckets;
  for (size_t step = 0; step < Shortcuts::kLevels; ++step)
    buckets[step] = spend(needs[step], all * kShareOfALevel, left);
  buckets.back() = spend(needs.back(), std::min(left, all * kShareOfPatience), left);
  return buckets;
}

bool is_calibrated_kind(PreparedQuery& prepared, const Meta& meta) {
  try {
    return prepared.for_model(meta, meta.model).sieve->sifts_as_for_a_key();
  } catch (const StalePage&) {
    return false;  // the model has just been replaced
  }
}

}  // namespace

bool ShortcutTable::may_apply(const Query& query) {
  // A row that one page of results has missed would be on no later page.
  return query.recall.wanted <= kHighestRecall && !query.beyond && query.expected_rows > 0 &&
         query.expected_rows <= std::min(kCalibratedRows.back(), query.max_batch_rows);
}

std::optional<ShortcutTable> ShortcutTable::make(const Index& index, const Query& query,
                                                 PreparedQuery& prepared) {
  if (!may_apply(query) || !query.key) return std::nullopt;
  const size_t rows = query.expected_rows;
  const Meta meta = index.meta();
  if (!meta.model || meta.migrating != 0 || index.metric.query_shape(*query.key) != meta.shape ||
      !is_calibrated_kind(prepared, meta)) {
    return std::nullopt;
  }
  const Calibration* calibration = calibrate(index, meta, query);
  if (calibration == nullptr) return std::nullopt;

  // From the size at or below the query's, each has the more careful of its own shortcuts and those
  // of the sizes before.
  ShortcutTable table;
  Buckets wanted{};
  Buckets usual{};
  Buckets edge{};
  const double edge_recall = 1 - (1 - query.recall.wanted) / kMissesAtEdge;
  for (size_t size = std::ranges::upper_bound(kCalibratedRows, rows) - kCalibratedRows.begin() - 1;
       size < kCalibratedRows.size(); ++size) {
    const auto extend = [&](Buckets& buckets, double recall) {
      std::ranges::transform(buckets, choose_buckets(*calibration, size, recall), buckets.begin(),
                             std::ranges::max);
      return shortcuts_in(buckets);
    };
    table.sizes_.push_back({.rows = static_cast<double>(kCalibratedRows[size]),
                            .usual_limit = std::ranges::min(calibration->greatest_limits[size]),
                            .usual_shares = extend(usual, kUsualRecall).shares,
                            .shortcuts = extend(wanted, query.recall.wanted),
                            .edge_shortcuts = extend(edge, edge_recall)});
  }
  return table;
}

const ShortcutTable::Size* ShortcutTable::choose(double rows, double limit) const {
  for (const Size& size : sizes_) {
    if (rows <= size.rows && limit <= size.usual_limit) return &size;
  }
  return nullptr;
}

}  // namespace metricdb
