#include "tree/recall.h"

#include <numeric>

#include "base/random.h"
#include "tree/row_batch.h"
#include "tree/sample.h"
#include "tree/walk.h"

namespace metricdb {
namespace {

constexpr size_t kTrials = 400;
constexpr size_t kTrialsAtOnce = 8;
constexpr size_t kSampleBytes = kTrialsAtOnce * kMaxKeyBytes;
// Searches for so many rows share a calibration. It must hold for the least, whose limit is
// tightest, and for the most, whose neighbours turn up latest.
struct Size {
  size_t least;
  size_t most;
};
constexpr std::array<Size, Calibration::kSizes> kSizes{{{1, 9}, {10, 19}, {20, 100}}};
constexpr size_t kNeighboursPerTrial = 10;
// Users' queries are not the sample, so it has to miss at most this share of what they may.
constexpr double kCaution = 0.7;
// A quantile with fewer observations beyond it is noise.
constexpr double kLeastMisses = 2;
constexpr double kHighestRecall = 0.995;

// A neighbour's bucket for each shortcut: the levels', then the regions'. It is lost if the
// shortcut is set to an earlier bucket. The last bucket is no shortcut at all.
using Buckets = std::array<size_t, Calibration::kShortcuts>;
constexpr size_t kLastBucket = Calibration::kBuckets - 1;
static_assert(Calibration::kShortcuts == Shortcuts::kLevels + 1);

// Four buckets to each doubling, from 1.
size_t bucket_of(double value) {
  return static_cast<size_t>(std::min<double>(std::ceil(4 * std::log2(value)), kLastBucket));
}
double top_of(size_t bucket) { return std::exp2(static_cast<double>(bucket) / 4); }
double share_in(size_t bucket) { return static_cast<double>(bucket + 1) / Calibration::kBuckets; }

// Finds, level by level, the least share of the limit at which the sieve still keeps a row.
void find_shares(const Sketch& sketch, const View& view, const uint8_t* code, double full_limit,
                 Buckets& buckets) {
  const std::span<const uint8_t> levels = view.sieve->levels();
  float box_bound = 0;
  view.sieve->bound_boxes(sketch.enclose_codes({&code, 1}).data(), 0, 1, &box_bound);
  std::array<uint8_t, kGroupRows * kMaxLevelBytes> group{};
  GroupState state{};
  for (size_t step = 0; step < std::min(levels.size(), Shortcuts::kLevels); ++step) {
    const size_t level = levels[step];
    put_lane(sketch.levels()[level], group.data(), 0, code + view.layout.offset_of(level));
    const auto is_kept = [&](double limit, GroupState& after) {
      GroupMask alive = 1;
      view.sieve->set_limit(limit);
      view.sieve->sift(level, group.data(), 1, &alive, &after);
      return alive != 0 && (step > 0 || box_bound <= limit);
    };
    for (size_t low = 0; low < buckets[step];) {
      const size_t middle = (low + buckets[step]) / 2;
      GroupState scratch = state;
      if (is_kept(full_limit * share_in(middle), scratch)) {
        buckets[step] = middle;
      } else {
        low = middle + 1;
      }
    }
    is_kept(kInfinity, state);
  }
}

Buckets buckets_of(Searcher& searcher, const Meta& meta, const Batch::Found& neighbour,
                   double limit) {
  Buckets buckets;
  buckets.fill(kLastBucket);
  buckets.back() = bucket_of(static_cast<double>(neighbour.visit));
  if (limit <= 0 || std::isinf(limit)) return buckets;
  const View& view = searcher.view(meta, meta.model);
  RowBatch region(searcher.index);
  region.add_region(view.layout, neighbour.region);
  const auto row = std::ranges::find(region.rows(), neighbour.id, &Row::id);
  if (row == region.rows().end()) return buckets;
  find_shares(searcher.index.sketch(meta, meta.model), view, row->code, limit, buckets);
  return buckets;
}

double count_from(const Calibration::Histogram& histogram, size_t bucket) {
  return std::reduce(histogram.begin() + bucket, histogram.end(), 0.0);
}

// A neighbour's rarity is n if some shortcut loses it when each is set to lose one in n. It is
// judged by the earlier trials alone, as a real query's neighbours will be.
void record(const Buckets& buckets, const Calibration::Neighbours& earlier, bool has_enough,
            Calibration::Neighbours& all) {
  double rarity = 1;
  for (size_t shortcut = 0; shortcut < buckets.size(); ++shortcut) {
    const Calibration::Histogram& needs = earlier.needs[shortcut];
    rarity = std::max(rarity, count_from(needs, 0) / count_from(needs, buckets[shortcut]));
    ++all.needs[shortcut][buckets[shortcut]];
  }
  if (has_enough) ++all.rarities[bucket_of(rarity)];
}

void run_trial(const Index& index, const Meta& meta, Bytes key, Calibration& calibration) {
  const Query query{.key = key, .wants_null_keys = false, .ordered = true};
  SearchStats stats;
  Searcher searcher(index, query, true, stats);
  Walk walk(searcher, kKeyTree);
  searcher.batch.begin(kSizes.back().most + 1);
  walk.run();

  // The row itself and its copies are found at once, unlike anything that a real query seeks.
  const double to_itself = searcher.probe().distance(key, kInfinity);
  Vector<Batch::Found> neighbours(index.host);
  for (const Batch::Found& row : searcher.batch.found()) {
    if (!std::isnan(row.distance) && row.distance != to_itself) neighbours.push_back(row);
  }
  std::ranges::sort(span_of(neighbours), {},
                    [](const Batch::Found& row) { return std::pair(row.distance, row.visit); });

  // A region of a newer model would be misread.
  if (index.meta().model != meta.model) return;
  for (size_t size = 0; size < kSizes.size() && neighbours.size() >= kSizes[size].least; ++size) {
    const auto [least, most] = kSizes[size];
    const Calibration::Neighbours earlier = calibration.neighbours[size];
    const size_t step = (most + kNeighboursPerTrial - 1) / kNeighboursPerTrial;
    for (size_t at = step - 1; at < std::min(most, neighbours.size()); at += step) {
      try {
        const double limit = neighbours[std::max(at, least - 1)].distance;
        record(buckets_of(searcher, meta, neighbours[at], limit), earlier,
               calibration.trials >= kTrials / 3, calibration.neighbours[size]);
      } catch (const StalePage&) {
        // Its region has been replaced since. One observation fewer.
      }
    }
  }
}

// The earliest bucket that loses at most this share of the neighbours.
size_t bucket_that_loses(const Calibration::Histogram& neighbours, double share) {
  double misses_left = share * count_from(neighbours, 0);
  size_t bucket = kLastBucket;
  if (misses_left < kLeastMisses) return bucket;
  while (bucket > 0 && neighbours[bucket] <= misses_left) misses_left -= neighbours[bucket--];
  return bucket;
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
  for (const Bytes key : sample.keys) run_trial(index, meta, key, next);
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

std::optional<Shortcuts> shortcuts_for_recall(const Index& index, size_t rows, double recall,
                                              Calibration& own, bool may_write) {
  const size_t size = std::ranges::lower_bound(kSizes, rows, {}, &Size::most) - kSizes.begin();
  const double loss = (1 - recall) * kCaution;
  if (size == kSizes.size() || recall > kHighestRecall) return std::nullopt;
  const Meta meta = index.meta();
  if (!meta.model || meta.migrating != 0) return std::nullopt;

  const size_t shared = progress(meta.calibration, meta);
  if (shared > progress(own, meta)) own = meta.calibration;
  do {
    if (progress(own, meta) < kTrials) run_trials(index, meta, own);
    if (may_write && shared < kTrials) share(index, own);
  } while (progress(own, meta) < kTrials);

  // Shortcuts tend to lose the same rows. At worst, each loses its own.
  const Calibration::Neighbours& neighbours = own.neighbours[size];
  const double each = std::max(loss / Calibration::kShortcuts,
                               1 / top_of(bucket_that_loses(neighbours.rarities, loss) + 1));
  Shortcuts shortcuts;
  for (size_t step = 0; step < Shortcuts::kLevels; ++step) {
    shortcuts.shares[step] = share_in(bucket_that_loses(neighbours.needs[step], each));
  }
  const size_t visits = bucket_that_loses(neighbours.needs.back(), each);
  if (visits < kLastBucket) shortcuts.max_regions = static_cast<size_t>(top_of(visits));
  return shortcuts;
}

}  // namespace metricdb
