#include "tree/search/calibration.h"

#include "base/random.h"
#include "tree/page/row_batch.h"
#include "tree/page/sample.h"
#include "tree/search/walk.h"

namespace metricdb {
namespace {

constexpr size_t kTrials = 400;
constexpr size_t kTrialsAtOnce = 8;
constexpr size_t kSampleBytes = kTrialsAtOnce * kMaxKeyBytes;
// A replay leaves out the neighbours beyond so many times the rows wanted, or beyond the second
// number if that is more. They would only have loosened its early limits, and so kept more rows.
constexpr size_t kReplayedPerWanted = 3;
constexpr size_t kLeastReplayed = 100;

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
void find_shares(const Sketch& sketch, const ModelQuery& model, const uint8_t* code,
                 double full_limit, Buckets& buckets) {
  Sieve& sieve = *model.sieve;
  const std::span<const uint8_t> levels = sieve.levels();
  float box_bound = 0;
  sieve.bound_boxes(sketch.enclose_codes({&code, 1}).data(), 0, 1, &box_bound);
  std::array<uint8_t, kGroupRows * kMaxLevelBytes> group{};
  GroupState state{};
  for (size_t step = 0; step < std::min(levels.size(), Shortcuts::kLevels); ++step) {
    const size_t level = levels[step];
    put_lane(sketch.levels()[level], group.data(), 0, code + model.layout.offset_of(level));
    const auto is_kept = [&](double limit, GroupState& after) {
      GroupMask alive = 1;
      sieve.set_limit(limit);
      sieve.sift(level, group.data(), 1, &alive, &after);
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
  // `query` has the key and the test of visibility.
  Trial(const Index& index, const Meta& meta, const Query& query)
      : index_(index),
        meta_(meta),
        query_(query),
        batch_(query, index.host),
        walk_(index, query, kKeyTree, batch_, stats_),
        neighbours_(index.host),
        codes_(index.host) {
    if (!walk_.measures()) return;
    batch_.begin(kCalibratedRows.back() + 1);
    walk_.start(query.row_filter);
    walk_.finish();
    // The row itself and its copies are found at once, unlike anything that a real query seeks.
    const double to_itself =
        walk_.prepared_query().distance(*walk_.prepared_query().key(), kInfinity);
    for (const FoundRow& row : batch_.found()) {
      if (!std::isnan(row.distance) && row.distance != to_itself) neighbours_.push_back(row);
    }
    std::ranges::sort(span_of(neighbours_), {},
                      [](const FoundRow& row) { return std::pair(row.distance, row.visit); });
    codes_.resize(neighbours_.size(), ByteVector(index.host));
  }

  // Notes what a search of one size needs, for some of its rows.
  void record(size_t size, uint64_t seed, Calibration& calibration) {
    if (neighbours_.empty()) return;
    const size_t rows = kCalibratedRows[size];
    float& least = *std::ranges::min_element(calibration.greatest_limits[size]);
    least = std::max(least, round_up(neighbours_[std::min(rows, neighbours_.size()) - 1].distance));

    // A query that is itself a row has one neighbour fewer to go by.
    const size_t wanted = std::max<size_t>(1, rows - 1);
    // The nearer part of a search's rows would make it look easier than it is.
    if (neighbours_.size() < wanted) return;
    for (size_t turn = 0; turn < kNeighboursPerTrial; ++turn) {
      // A search for few rows gives as many observations, by doing without the nearest ones.
      const size_t rank = (turn * wanted + seed % wanted) / kNeighboursPerTrial;
      const size_t at = std::max(rank, turn);
      if (at >= neighbours_.size()) return;
      const Buckets buckets = replay(at - rank, wanted, at);
      for (size_t shortcut = 0; shortcut < buckets.size(); ++shortcut)
        ++calibration.needs[size][shortcut][buckets[shortcut]];
    }
  }

 private:
  // Follows a search for `wanted` of the neighbours from `first` on, until it finds `target`.
  Buckets replay(size_t first, size_t wanted, size_t target) {
    const uint64_t visit = neighbours_[target].visit;
    // The first region is searched with no limit.
    if (visit == 1) return {};
    const size_t end =
        std::min(neighbours_.size(), std::max(kLeastReplayed, kReplayedPerWanted * wanted));
    Vector<FoundRow> earlier(index_.host);
    std::ranges::copy_if(span_of(neighbours_).first(end).subspan(first),
                         std::back_inserter(earlier),
                         [&](const FoundRow& row) { return row.visit < visit; });
    std::ranges::sort(span_of(earlier), {}, &FoundRow::visit);
    Batch batch(query_, index_.host);
    batch.begin(wanted);
    while (!batch.is_full()) batch.add({.distance = neighbours_[end - 1].distance, .visit = 1});
    double patience = 0;
    for (const FoundRow& row : earlier) {
      patience = std::max(patience, patience_used(row.visit - 1, batch.last_fruitful_visit()));
      if (batch.accepts(row.distance)) batch.add(row);
    }
    patience = std::max(patience, patience_used(visit - 1, batch.last_fruitful_visit()));

    Buckets buckets;
    buckets.fill(kLastBucket);
    buckets.back() = bucket_of_patience(patience);
    const double limit = batch.limit();
    const ModelQuery& model = walk_.prepared_query().for_model(meta_, meta_.model);
    if (limit > 0 && std::isfinite(limit) && read_code(target, model.layout))
      find_shares(index_.sketch(meta_, meta_.model), model, codes_[target].data(), limit, buckets);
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
  const Query& query_;
  SearchStats stats_;
  Batch batch_;
  Walk walk_;
  Vector<FoundRow> neighbours_;  // nearest first
  Vector<ByteVector> codes_;     // of each, once read
};

void run_trial(const Index& index, const Meta& meta, const Query& query, Calibration& calibration) {
  Trial trial(index, meta, query);
  ++calibration.trials;
  // A region of a newer model would be misread.
  if (index.meta().model != meta.model) return;
  try {
    for (size_t size = 0; size < kCalibratedRows.size(); ++size)
      trial.record(size, scramble(calibration.trials), calibration);
  } catch (const StalePage&) {
    // A neighbour's region has been replaced since. A few observations fewer.
  }
}

bool is_current(const Calibration& calibration, const Meta& meta) {
  return calibration.model == meta.model && meta.inserted_rows <= calibration.valid_until;
}

// How many trials of a calibration still count.
size_t progress(const Calibration& calibration, const Meta& meta) {
  return is_current(calibration, meta) ? calibration.trials : 0;
}

// Returns `calibration` with a few more trials, unless the keys drawn are all of dead rows.
Calibration with_more_trials(const Index& index, const Meta& meta, const Query& query,
                             Calibration calibration) {
  const KeySample sample = sample_keys(index, kTrialsAtOnce, kSampleBytes,
                                       scramble(meta.inserted_rows) + calibration.samples);
  if (!is_current(calibration, meta)) {
    calibration = {.model = meta.model, .valid_until = meta.inserted_rows + sample.index_rows / 4};
    for (auto& limits : calibration.greatest_limits) limits.fill(-kFloatInfinity);
  }
  ++calibration.samples;
  RowFilter* const visible = query.recall.visible;
  Query trial;
  (query.before_measuring != nullptr ? trial.before_measuring : trial.row_filter) = visible;
  for (size_t at = 0; at < sample.keys.size(); ++at) {
    trial.key = sample.keys[at];
    if (visible->passes(sample.ids[at])) run_trial(index, meta, trial, calibration);
  }
  return calibration;
}

// Stores the calibration for other connections, unless a writer is in the way.
void share(const Index& index, const Calibration& own) {
  if (!index.store.try_lock(Lock::kWriter)) return;
  Writer writer(index.store, index.host, std::adopt_lock);
  if (progress(own, writer.meta()) <= progress(writer.meta().calibration, writer.meta())) return;
  writer.meta().calibration = own;
  writer.save_meta();
}

}  // namespace

Shortcuts shortcuts_in(const Buckets& buckets) {
  Shortcuts shortcuts{.patience = patience_in(buckets.back())};
  for (size_t step = 0; step < Shortcuts::kLevels; ++step)
    shortcuts.shares[step] = share_in(buckets[step]);
  return shortcuts;
}

const Calibration* calibrate(const Index& index, const Meta& meta, const Query& query) {
  const size_t shared = progress(meta.calibration, meta);
  if (shared >= kTrials) return &meta.calibration;
  Calibration* const own = index.calibration();
  if (own == nullptr) return nullptr;
  if (shared > progress(*own, meta)) *own = meta.calibration;
  do {
    if (const size_t done = progress(*own, meta); done < kTrials) {
      if (query.recall.visible == nullptr) return nullptr;
      *own = with_more_trials(index, meta, query, *own);
      if (progress(*own, meta) == done) return nullptr;
    }
    if (query.recall.may_write) share(index, *own);
  } while (progress(*own, meta) < kTrials);
  return own;
}

}  // namespace metricdb
