#include "tree/recall.h"

#include "tree/sample.h"
#include "tree/search.h"

namespace metricdb {
namespace {

constexpr size_t kTrials = 256;
constexpr size_t kSampleBytes = size_t{16} << 20;
// A search for fewer rows goes by the next count up. Nearer neighbours turn up no later.
constexpr std::array<size_t, 2> kNeighbours{10, 100};
// Users' queries are not the sample, so it has to miss at most this share of what they may.
constexpr double kCaution = 0.5;
// A quantile with fewer observations beyond it is noise.
constexpr size_t kLeastMisses = 4;

using Visits = std::array<Vector<uint32_t>, kNeighbours.size()>;

void run_trial(const Index& index, Bytes key, Visits& visits) {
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
      visits[size].push_back(neighbours[at].second);
    }
  }
}

Calibration calibrate(const Index& index, const Meta& meta) {
  const KeySample sample = sample_keys(index, kTrials, kSampleBytes, meta.inserted_rows);
  Visits visits{Vector<uint32_t>(index.host), Vector<uint32_t>(index.host)};
  for (const Bytes key : sample.keys) run_trial(index, key, visits);

  Calibration calibration{meta.model, meta.inserted_rows + sample.index_rows / 4};
  for (size_t size = 0; size < kNeighbours.size(); ++size) {
    const std::span<uint32_t> latest_first = span_of(visits[size]);
    std::ranges::sort(latest_first, std::greater{});
    for (size_t step = 0; step < Calibration::kSteps; ++step) {
      const size_t misses = latest_first.size() >> (step + 1);
      if (misses >= kLeastMisses) calibration.regions[size][step] = latest_first[misses];
    }
  }
  return calibration;
}

bool is_current(const Calibration& calibration, const Meta& meta) {
  return calibration.model == meta.model && meta.inserted_rows <= calibration.valid_until;
}

std::optional<Calibration> current_calibration(const Index& index, CalibrationMemo* memo) {
  const Meta meta = index.meta();
  if (!meta.model || meta.migrating != 0) return std::nullopt;
  if (is_current(meta.calibration, meta)) return meta.calibration;
  if (memo != nullptr) {
    if (memo->identity != meta.identity || !is_current(memo->calibration, meta)) {
      *memo = {meta.identity, calibrate(index, meta)};
    }
    return memo->calibration;
  }

  if (!index.store.try_lock(Lock::kTrainer)) return std::nullopt;
  const HeldLock trainer(index.store, Lock::kTrainer);
  const Calibration calibration = calibrate(index, meta);
  Writer writer(index.store, index.host);
  writer.meta().calibration = calibration;
  writer.save_meta();
  return calibration;
}

}  // namespace

size_t regions_for_recall(const Index& index, size_t rows, double recall, CalibrationMemo* memo) {
  const size_t size = std::ranges::lower_bound(kNeighbours, rows) - kNeighbours.begin();
  size_t step = 0;
  while (step < Calibration::kSteps &&
         std::ldexp(1.0, -static_cast<int>(step + 1)) > (1 - recall) * kCaution) {
    ++step;
  }
  if (size == kNeighbours.size() || step == Calibration::kSteps) return 0;
  const std::optional<Calibration> calibration = current_calibration(index, memo);
  return calibration ? calibration->regions[size][step] : 0;
}

}  // namespace metricdb
