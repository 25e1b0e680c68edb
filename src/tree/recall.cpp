#include "tree/recall.h"

#include <numeric>

#include "tree/sample.h"
#include "tree/search.h"

namespace metricdb {
namespace {

constexpr size_t kTrials = 256;
constexpr size_t kTrialsAtOnce = 8;
constexpr size_t kSampleBytes = kTrialsAtOnce * kMaxKeyBytes;
// A search for fewer rows goes by the next count up. Nearer neighbours turn up no later.
constexpr std::array<size_t, 2> kNeighbours{10, 100};
// Users' queries are not the sample, so it has to miss at most this share of what they may.
constexpr double kCaution = 0.5;
// A quantile with fewer observations beyond it is noise.
constexpr double kLeastMisses = 4;

// Four buckets to each doubling. The last has no end.
size_t bucket_of(uint64_t visit) {
  return std::min<size_t>(std::ceil(4 * std::log2(visit)), Calibration::kBuckets - 1);
}
size_t last_visit_in(size_t bucket) { return std::exp2(static_cast<double>(bucket) / 4); }

void run_trial(const Index& index, Bytes key, Calibration& calibration) {
  const Query query{.key = key,
                    .wants_null_keys = false,
                    .ordered = true,
                    .expected_rows = kNeighbours.back() + 1};
  SearchStats stats;
  Searcher searcher(index, query, true, stats);
  Walk walk(searcher, kKeyTree);
  searcher.batch.begin(query.expected_rows);
  walk.run();

  const std::span<const Batch::Found> found = searcher.batch.found();
  Vector<std::pair<double, uint32_t>> neighbours(index.host);
  // The row itself and its copies are found at once, unlike anything that a real query seeks.
  const double to_itself = searcher.probe().distance(key, kInfinity);
  for (const Batch::Found& row : found) {
    if (!std::isnan(row.distance) && row.distance != to_itself)
      neighbours.emplace_back(row.distance, row.visit);
  }
  std::ranges::sort(span_of(neighbours));
  for (size_t size = 0; size < kNeighbours.size(); ++size) {
    for (size_t at = 0; at < std::min(kNeighbours[size], neighbours.size()); ++at) {
      ++calibration.found[size][bucket_of(neighbours[at].second)];
    }
  }
}

// How many trials of a calibration still count.
size_t progress(const Calibration& calibration, const Meta& meta) {
  const bool is_current =
      calibration.model == meta.model && meta.inserted_rows <= calibration.valid_until;
  return is_current ? calibration.trials : 0;
}

void run_trials(const Index& index, const Meta& meta, Calibration& own) {
  const size_t done = progress(own, meta);
  const KeySample sample =
      sample_keys(index, kTrialsAtOnce, kSampleBytes, scramble(meta.inserted_rows) + done);
  Calibration next =
      done > 0 ? own : Calibration{meta.model, meta.inserted_rows + sample.index_rows / 4};
  for (const Bytes key : sample.keys) run_trial(index, key, next);
  next.trials += kTrialsAtOnce;
  own = next;
}

void share(const Index& index, const Calibration& own) {
  if (!index.store.try_lock(Lock::kWriter)) return;
  Writer writer(index.store, index.host, std::adopt_lock);
  if (progress(own, writer.meta()) <= progress(writer.meta().calibration, writer.meta())) return;
  writer.meta().calibration = own;
  writer.save_meta();
}

}  // namespace

size_t regions_for_recall(const Index& index, size_t rows, double recall, Calibration& own,
                          bool may_write) {
  const size_t size = std::ranges::lower_bound(kNeighbours, rows) - kNeighbours.begin();
  const double miss_rate = (1 - recall) * kCaution;
  if (size == kNeighbours.size() || miss_rate * kTrials * kNeighbours[0] < kLeastMisses) return 0;
  const Meta meta = index.meta();
  if (!meta.model || meta.migrating != 0) return 0;

  const size_t shared = progress(meta.calibration, meta);
  if (shared > progress(own, meta)) own = meta.calibration;
  do {
    if (progress(own, meta) < kTrials) run_trials(index, meta, own);
    if (may_write && shared < kTrials) share(index, own);
  } while (progress(own, meta) < kTrials);

  const auto& found = own.found[size];
  double misses_left = miss_rate * std::reduce(found.begin(), found.end(), 0.0);
  if (misses_left < kLeastMisses) return 0;
  size_t bucket = found.size() - 1;
  while (bucket > 0 && found[bucket] <= misses_left) misses_left -= found[bucket--];
  return bucket + 1 < found.size() ? last_visit_in(bucket) : 0;
}

}  // namespace metricdb
