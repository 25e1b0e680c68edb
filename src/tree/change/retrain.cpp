#include "tree/change/retrain.h"

#include "tree/change/restructure.h"
#include "tree/page/sample.h"

namespace metricdb {
namespace {

// With fewer rows there is too little to learn from, and computing every distance is cheap.
constexpr uint64_t kFirstTrainingRows = 64;
// Each training rewrites every row's code, so all of them together do that at most 4/3 times.
constexpr uint64_t kGrowthBetweenTrainings = 4;
// Training is also due once one row in so many is an outlier to the model.
constexpr uint64_t kRowsPerOutlier = 8;
// After a failed training, the index has to grow by one part in so many before the next attempt.
constexpr uint64_t kRowsPerRetryRow = 64;
// The memory for the sample. Training may use as much again.
constexpr size_t kTrainingBytes = size_t{24} << 20;

// An entry gets the current model only when all its children have it, so the entries that lack it
// lead to all that is left to do.
void migrate_one_region(const Index& index, Writer& writer) {
  Meta& meta = writer.meta();
  std::optional<size_t> finished_depth;
  size_t depth = 0;
  Path path = descend(index, meta, kKeyTree, [&](const Node& node) -> size_t {
    ++depth;
    for (size_t at = 0; at < node.entries.size(); ++at) {
      if (node.entries[at].model != meta.model) return at;
    }
    if (!finished_depth) finished_depth = depth - 1;
    return 0;
  });

  if (!finished_depth) {
    rewrite_regions(index, writer, path, std::nullopt, meta.model, Measuring::kAllowed);
  } else if (*finished_depth > 0) {
    const Loader loader(index, writer, meta.model, Measuring::kAllowed);
    refresh_ancestors(index, writer, loader, path, *finished_depth);
  } else {
    retire_model(index, writer, meta.old_model);
    meta.migrating = 0;
    writer.commit();
  }
}

}  // namespace

bool is_training_due(const Meta& meta, uint64_t rows) {
  if (meta.migrating != 0 || rows < std::max(kFirstTrainingRows, meta.next_training)) return false;
  return meta.needs_training != 0 || rows >= meta.trained_rows * kGrowthBetweenTrainings ||
         meta.outliers >= std::max(kFirstTrainingRows, rows / kRowsPerOutlier);
}

void retrain(const Index& index, uint64_t rows) {
  if (!index.store.try_lock(Lock::kTrainer)) return;
  const HeldLock trainer(index.store, Lock::kTrainer);
  Meta before;
  {
    Writer writer(index.store, index.host);
    if (!is_training_due(writer.meta(), rows)) return;
    // If a timeout ends this attempt, the next inserts must not all repeat it and time out too.
    writer.meta().next_training = rows + rows / kRowsPerRetryRow;
    writer.save_meta();
    before = writer.meta();
  }

  const KeySample sample = sample_keys(index, index.family.sample_rows(), kTrainingBytes, rows);
  if (sample.keys.empty()) return;
  const ByteVector model = index.family.train(
      {span_of(sample.keys), rows, kTrainingBytes, index.options}, index.metric, index.host);

  Writer writer(index.store, index.host);
  Meta& meta = writer.meta();
  // VACUUM may have emptied the index, and keys of another shape may have come.
  if (!meta.roots[kKeyTree] || meta.model != before.model || meta.shape != sample.shape) return;
  const PageRef stored = index.store_model(writer, span_of(model));
  meta.old_model = meta.model;
  meta.model = stored;
  meta.trained_rows = rows;
  meta.outliers = meta.next_training = 0;
  meta.needs_training = 0;
  meta.may_have_deleted_keys = 1;  // VACUUM may have removed a sampled row meanwhile
  meta.migrating = 1;
  writer.commit();
  advance_migration(index, writer, 0);
}

void advance_migration(const Index& index, Writer& writer, uint64_t random) {
  // Exponential back-off: each interrupted step halves the share of inserts that try the next.
  constexpr uint8_t kMaxBackOff = 12;
  uint8_t& failed_migrations = writer.meta().failed_migrations;
  failed_migrations = std::min(failed_migrations, kMaxBackOff);
  if (random % (uint64_t{1} << failed_migrations) != 0) return;
  ++failed_migrations;
  writer.save_meta();
  migrate_one_region(index, writer);
  failed_migrations = 0;
  writer.save_meta();
}

}  // namespace metricdb
