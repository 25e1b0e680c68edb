#include "tree/search/recall.h"

#include <numeric>

#include "base/random.h"
#include "tree/page/row_batch.h"
#include "tree/page/sample.h"
#include "tree/search/walk.h"

namespace metricdb {
namespace {

constexpr size_t kTrials = 400;
constexpr size_t kTrialsAtOnce = 8;
constexpr size_t kSampleBytes = kTrialsAtOnce * kMaxKeyBytes;
// Searches for so many rows are calibrated. One in between takes the more careful of each shortcut.
constexpr std::array<size_t, Calibration::kSizes> kSizes{1, 3, 10, 30, 100};
constexpr size_t kNeighboursPerTrial = 10;
// Users' queries are not the sample, so it has to miss at most this share of what they may.
constexpr double kCaution = 0.5;
// Of those misses, each level may cause this share. Patience saves most and gets the rest, but not
// all: where it is the only shortcut, nothing would even out the luck of the sample.
constexpr double kShareOfALevel = 0.125;
constexpr double kShareOfPatience = 0.55;
constexpr double kHighestRecall = 0.995;

// A neighbour's bucket for each shortcut: the levels', then patience. It is lost if the shortcut is
// set to an earlier bucket. The last bucket is no shortcut at all.
using Buckets = std::array<size_t, Calibration::kShortcuts>;
constexpr size_t kLastBucket = Calibration::kBuckets - 1;
static_assert(Calibration::kShortcuts == Shortcuts::kLevels + 1);

constexpr double kBucketsPerDoubling = 6;
size_t bucket_of_patience(double patience) {
  const double bucket = std::ceil(kBucketsPerDoubling * std::log2(std::max(patience, 1.0)));
  return static_cast<size_t>(std::min<double>(bucket, kLastBucket));
}
double patience_in(size_t bucket) {
  return bucket == kLastBucket ? kInfinity
                               : std::exp2(static_cast<double>(bucket) / kBucketsPerDoubling);
}
double share_in(size_t bucket) { return static_cast<double>(bucket + 1) / Calibration::kBuckets; }

// Finds, level by level, the least share of the limit at which the sieve still keeps a row.
void find_shares(const Sketch& sketch, const ModelQuery& view, const uint8_t* code,
                 double full_limit, Buckets& buckets) {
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

// One exact search for a key of the index.
class Trial {
 public:
  Trial(const Index& index, const Meta& meta, Bytes key)
      : index_(index),
        meta_(meta),
        query_{.key = key, .wants_null_keys = false, .ordered = true},
        batch_(query_, index.host),
        walk_(index, query_, kKeyTree, batch_, stats_),
        neighbours_(index.host),
        codes_(index.host) {
    if (!walk_.measures()) return;
    batch_.begin(kSizes.back() + 1);
    walk_.start(nullptr);
    walk_.finish();
    // The row itself and its copies are found at once, unlike anything that a real query seeks.
    const double to_itself = walk_.prepared_query().distance(key, kInfinity);
    for (const FoundRow& row : batch_.found()) {
      if (!std::isnan(row.distance) && row.distance != to_itself) neighbours_.push_back(row);
    }
    std::ranges::sort(span_of(neighbours_), {},
                      [](const FoundRow& row) { return std::pair(row.distance, row.visit); });
    codes_.resize(neighbours_.size(), ByteVector(index.host));
  }

  // Notes what a search for `wanted` rows needs, for some of those rows.
  void record(size_t wanted, uint64_t seed, Calibration::Needs& needs) {
    for (size_t turn = 0; turn < kNeighboursPerTrial; ++turn) {
      // A search for few rows gives as many observations, by doing without the nearest ones.
      const size_t rank = (turn * wanted + seed % wanted) / kNeighboursPerTrial;
      const size_t at = std::max(rank, turn);
      if (at >= neighbours_.size()) return;
      const Buckets buckets = replay(at - rank, wanted, at);
      for (size_t shortcut = 0; shortcut < buckets.size(); ++shortcut)
        ++needs[shortcut][buckets[shortcut]];
    }
  }

 private:
  // Follows a search for `wanted` of the neighbours from `first` on, until it finds `target`. The
  // rows beyond the neighbours, which are left out, would only have made it more careful.
  Buckets replay(size_t first, size_t wanted, size_t target) {
    const uint64_t visit = neighbours_[target].visit;
    // The first region is searched with no limit.
    if (visit == 1) return {};
    Host& host = index_.host;
    Vector<FoundRow> earlier(host);
    std::ranges::copy_if(span_of(neighbours_).subspan(first), std::back_inserter(earlier),
                         [&](const FoundRow& row) { return row.visit < visit; });
    std::ranges::sort(span_of(earlier), {}, &FoundRow::visit);
    Batch batch(query_, host);
    batch.begin(wanted);
    while (batch.missing() > 0) batch.add({.distance = neighbours_.back().distance, .visit = 1});
    double patience = 0;
    for (const FoundRow& row : earlier) {
      patience = std::max(patience, patience_used(row.visit - 1, batch.last_fruitful_visit()));
      if (batch.accepts(row.distance)) batch.add(row);
    }

    Buckets buckets;
    buckets.fill(kLastBucket);
    buckets.back() = bucket_of_patience(
        std::max(patience, patience_used(visit - 1, batch.last_fruitful_visit())));
    const double limit = batch.limit();
    const ModelQuery& view = walk_.prepared_query().for_model(meta_, meta_.model);
    if (limit > 0 && std::isfinite(limit) && read_code(target, view.layout)) {
      find_shares(index_.sketch(meta_, meta_.model), view, codes_[target].data(), limit, buckets);
    }
    return buckets;
  }

  bool read_code(size_t neighbour, const RegionLayout& layout) {
    if (!codes_[neighbour].empty()) return true;
    RowBatch region(index_);
    region.add_region(layout, neighbours_[neighbour].region);
    for (size_t at = 0; at < neighbours_.size(); ++at) {
      if (neighbours_[at].region != neighbours_[neighbour].region) continue;
      const auto row = std::ranges::find(region.rows(), neighbours_[at].id, &Row::id);
      if (row != region.rows().end()) codes_[at].assign(row->code, row->code + layout.code_bytes());
    }
    return !codes_[neighbour].empty();
  }

  const Index& index_;
  const Meta& meta_;
  Query query_;
  SearchStats stats_;
  Batch batch_;
  Walk walk_;
  Vector<FoundRow> neighbours_;  // nearest first
  Vector<ByteVector> codes_;     // of each, once read
};

void run_trial(const Index& index, const Meta& meta, Bytes key, size_t number,
               Calibration& calibration) {
  Trial trial(index, meta, key);
  // A region of a newer model would be misread.
  if (index.meta().model != meta.model) return;
  try {
    for (size_t size = 0; size < kSizes.size(); ++size) {
      // A query that is itself a row has one neighbour fewer to go by.
      trial.record(std::max<size_t>(1, kSizes[size] - 1), scramble(number),
                   calibration.needs[size]);
    }
  } catch (const StalePage&) {
    // A neighbour's region has been replaced since. A few observations fewer.
  }
}

// The earliest bucket that loses at most `most` of the neighbours, which are taken from `allowed`.
// Beyond the last one seen lies, on average, one more.
size_t spend(const Calibration::Histogram& needs, double most, double& allowed) {
  size_t bucket = kLastBucket;
  double misses = 1;
  while (bucket > 0 && misses + needs[bucket] <= most) misses += needs[bucket--];
  if (bucket < kLastBucket) allowed -= misses;
  return bucket;
}

// At worst, each shortcut loses rows of its own.
Buckets choose_buckets(const Calibration& calibration, size_t size, double recall) {
  const Calibration::Needs& needs = calibration.needs[size];
  // A search for few rows is observed mostly through stand-ins for its nearest neighbours.
  const double caution = kSizes[size] < kNeighboursPerTrial ? kCaution / 2 : kCaution;
  const double all = (1 - recall) * caution * std::reduce(needs[0].begin(), needs[0].end(), 0.0);
  double left = all;
  Buckets buckets;
  for (size_t step = 0; step < Shortcuts::kLevels; ++step)
    buckets[step] = spend(needs[step], all * kShareOfALevel, left);
  buckets.back() = spend(needs.back(), std::min(left, all * kShareOfPatience), left);
  return buckets;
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
  for (size_t at = 0; at < sample.keys.size(); ++at)
    run_trial(index, meta, sample.keys[at], done + at, next);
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
  const size_t size = std::ranges::lower_bound(kSizes, rows) - kSizes.begin();
  if (size == kSizes.size() || recall > kHighestRecall) return std::nullopt;
  const Meta meta = index.meta();
  if (!meta.model || meta.migrating != 0) return std::nullopt;

  const size_t shared = progress(meta.calibration, meta);
  if (shared > progress(own, meta)) own = meta.calibration;
  do {
    if (progress(own, meta) < kTrials) run_trials(index, meta, own);
    if (may_write && shared < kTrials) share(index, own);
  } while (progress(own, meta) < kTrials);

  const Buckets above = choose_buckets(own, size, recall);
  const Buckets below =
      choose_buckets(own, rows < kSizes[size] && size > 0 ? size - 1 : size, recall);
  Shortcuts shortcuts{.patience = patience_in(std::max(above.back(), below.back()))};
  for (size_t step = 0; step < Shortcuts::kLevels; ++step)
    shortcuts.shares[step] = share_in(std::max(above[step], below[step]));
  return shortcuts;
}

}  // namespace metricdb
