#include <numeric>

#include "base/rounding.h"
#include "pg/planner/distribution.h"
#include "tree/page/sample.h"

// The core's headers come first.
#include "pg/am/open_index.h"
#include "pg/planner/costs.h"
#include "pg/planner/index_sample.h"
#include "pg/planner/numbers.h"
#include "pg/planner/tables.h"

extern "C" {
#include <access/genam.h>
#include <access/table.h>
#include <access/tableam.h>
#include <parser/parsetree.h>
#include <utils/snapmgr.h>
}

namespace metricdb::pg {
namespace {

// Measuring a sample is part of planning every range, so it is bounded in keys, bytes and time.
constexpr double kMaxKeys = 1024;
constexpr double kMaxBytes = 1 << 20;
constexpr double kMaxNanoseconds = 250000;  // for the keys that are measured in full
constexpr double kMinKeys = 64;
constexpr double kRowsPerKey = 16;
constexpr size_t kCentres = 9;
// Those bounds assume a query like the keys. One that is far longer is not measured.
constexpr size_t kMaxQueryToKeySize = 4;
constexpr size_t kKeyBytesAllowance = 32;
// A user's function is called only when the sample is taken, and under 300 times.
constexpr double kMaxUserKeys = 96;
constexpr size_t kUserCentres = 3;

// A sample is taken again when the index has changed size, or in case its contents have drifted.
constexpr double kMaxGrowth = 1.2;
constexpr size_t kMaxUses = 10000;
constexpr size_t kMaxCachedBytes = size_t{64} << 20;

// Lives in a memory context of its own.
struct Sample {
  Sample(const IndexOptInfo* info, Relation index)
      : index(info->indexoid),
        file(index->rd_rel->relfilenode),
        rows(info->tuples),
        keys(host),
        centre_distances(host) {}

  bool is_current(const IndexOptInfo* info, Relation relation) const {
    return uses < kMaxUses && file == relation->rd_rel->relfilenode &&
           info->tuples <= rows * kMaxGrowth && rows <= info->tuples * kMaxGrowth;
  }

  Oid index;
  Oid file;
  double rows;
  size_t uses = 0;
  ContextHost host;
  Vector<Bytes> keys;
  size_t fitted_keys = 0;  // the first ones, which are measured in full
  size_t mean_key_bytes = 0;
  uint32_t shape = 0;
  Vector<Vector<double>> centre_distances;  // from each of the first keys to the others
};

MemoryContext cache_context = nullptr;
List* cache = NIL;  // of Sample

// A table's partitions share the time and memory, but each still needs some keys.
double part_of_budget(PlannerInfo* root, const RelOptInfo* table) {
  return IS_OTHER_REL(table) ? 1 / std::sqrt(std::max(list_length(root->append_rel_list), 1)) : 1;
}

// A dead row must not fail a query, as it might in a user's function.
void keep_visible_keys(KeySample& drawn, OpenIndex& open) {
  const Oid table_id = open.relation->rd_index->indrelid;
  Relation table = call_server([&] { return table_open(table_id, NoLock); });
  size_t kept = 0;
  for (size_t at = 0; at < drawn.keys.size() && ActiveSnapshotSet(); ++at) {
    ItemPointerData tid = open.tid_in_table(drawn.ids[at]);
    if (call_server([&] {
          return table_index_fetch_tuple_check(table, &tid, GetActiveSnapshot(), nullptr);
        })) {
      drawn.keys[kept++] = drawn.keys[at];
    }
  }
  drawn.keys.resize(kept);
  call_server([&] { table_close(table, NoLock); });
}

void measure_centres(Sample& sample, const MetricIndex& index, OpenIndex& open) {
  const std::span<const Bytes> keys(sample.keys.data(), sample.fitted_keys);
  Vector<Vector<double>> all(sample.host);
  for (size_t centre = 0;
       centre < std::min(index.is_built_in() ? kCentres : kUserCentres, keys.size()); ++centre) {
    const Owned<Probe> probe = open.index.metric.probe(keys[centre], open.host);
    Vector<double>& distances = all.emplace_back(sample.host);
    for (size_t at = 0; at < keys.size(); ++at) {
      open.host.check_cancel();
      if (at != centre) distances.push_back(probe->distance(keys[at], kInfinity));
    }
  }
  sample.centre_distances = std::move(all);
}

// Builds the sample under the current context, so that an error leaves nothing in the cache.
Sample* take_sample(PlannerInfo* root, const MetricIndex& index, OpenIndex& open) {
  MemoryContext context = make_context("metricdb sample");
  Sample* sample = [&] {
    const ContextSwitch in_sample(context);
    return make_in_context<Sample>(index.info, open.relation);
  }();

  const double part = part_of_budget(root, index.table());
  const double time = call_server([&] { return distance_time(root, index); });
  const double most_keys = index.is_built_in() ? kMaxKeys : kMaxUserKeys;
  const double keys =
      std::max(std::min(index.info->tuples / kRowsPerKey, part * most_keys), kMinKeys);
  KeySample drawn = sample_keys(open.index, static_cast<size_t>(keys),
                                static_cast<size_t>(part * kMaxBytes), /*seed=*/1);
  if (!index.is_built_in()) keep_visible_keys(drawn, open);

  // One block, so that measuring reads memory in order.
  size_t bytes = 0;
  for (const Bytes key : drawn.keys) bytes += key.size();
  auto* place = static_cast<uint8_t*>(sample->host.allocate(bytes));
  for (const Bytes key : drawn.keys) {
    sample->keys.emplace_back(place, key.size());
    place = std::ranges::copy(key, place).out;
  }
  const double affordable = index.is_built_in() ? part * kMaxNanoseconds / time : keys;
  sample->fitted_keys =
      std::min(static_cast<size_t>(std::clamp(affordable, kMinKeys, keys)), sample->keys.size());
  sample->mean_key_bytes = bytes / std::max<size_t>(drawn.keys.size(), 1);
  sample->shape = drawn.shape;
  return sample;
}

Sample* find_cached(const MetricIndex& index, Relation relation) {
  for (Sample* sample : Each<Sample>(cache)) {
    if (sample->index != index.info->indexoid) continue;
    if (sample->is_current(index.info, relation)) return sample;
    cache = list_delete_ptr(cache, sample);
    MemoryContextDelete(sample->host.context());
    break;
  }
  return nullptr;
}

void add_to_cache(Sample* sample) {
  if (cache_context == nullptr) {
    cache_context =
        AllocSetContextCreate(TopMemoryContext, "metricdb samples", ALLOCSET_SMALL_SIZES);
  }
  while (cache != NIL && MemoryContextMemAllocated(cache_context, true) > kMaxCachedBytes) {
    MemoryContextDelete(static_cast<Sample*>(linitial(cache))->host.context());
    cache = list_delete_first(cache);
  }
  MemoryContext caller = MemoryContextSwitchTo(cache_context);
  cache = lappend(cache, sample);
  MemoryContextSwitchTo(caller);
  MemoryContextSetParent(sample->host.context(), cache_context);
}

// Calls use(sample, open index), unless there are too few keys. What it allocates is then freed.
template <class Use>
auto with_sample(PlannerInfo* root, const MetricIndex& index, Use use) {
  using Result = decltype(use(std::declval<Sample&>(), std::declval<OpenIndex&>()));
  const auto attribute = static_cast<AttrNumber>(index.info->indexkeys[index.column]);
  if (index.info->hypothetical || !may_read_all_rows(root, index.table(), attribute))
    return Result{};

  Relation relation = index_open(index.info->indexoid, NoLock);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "metricdb estimate", ALLOCSET_DEFAULT_SIZES);
  const Result result = call_core_on(relation, [&] {
    const ContextSwitch in_scratch(scratch);
    OpenIndex open(relation);
    Sample* sample = find_cached(index, relation);
    if (sample == nullptr) {
      sample = take_sample(root, index, open);
      if (sample->keys.size() < 2) return Result{};
      // A user's function may plan queries, which may empty the cache, so it runs before this.
      if (!index.is_built_in()) measure_centres(*sample, index, open);
      call_server([&] { add_to_cache(sample); });
    }
    ++sample->uses;
    return use(*sample, open);
  });
  MemoryContextDelete(scratch);
  index_close(relation, NoLock);
  return result;
}

bool is_integral(const MetricIndex& index) {
  return is_integer_type(get_func_rettype(index.distance));
}

}  // namespace

std::optional<double> share_around(PlannerInfo* root, const MetricIndex& index, const Const* query,
                                   Radius radius) {
  if (!index.is_built_in()) return {};
  const Oid type = getBaseType(query->consttype);
  const bool integral = is_integral(index);
  return with_sample(root, index, [&](const Sample& sample, OpenIndex& open) {
    const std::optional<Bytes> key = open.operator_class->query(query->constvalue, type);
    if (!key || open.index.metric.query_shape(*key) != sample.shape ||
        key->size() > kMaxQueryToKeySize * (sample.mean_key_bytes + kKeyBytesAllowance)) {
      return std::optional<double>();
    }
    const Owned<Probe> probe = open.index.metric.probe(*key, open.host);
    Tally tally(radius, integral, sample.fitted_keys);
    for (const Bytes other : sample.keys) {
      if (tally.is_settled()) break;
      open.host.check_cancel();
      tally.add(probe->distance(other, tally.limit()));
    }
    return std::optional(tally.share());
  });
}

std::optional<UsualShare> usual_share(PlannerInfo* root, const MetricIndex& index, Radius radius) {
  const bool integral = is_integral(index);
  return with_sample(root, index, [&](Sample& sample, OpenIndex& open) {
    if (sample.centre_distances.empty()) measure_centres(sample, index, open);
    Vector<double> shares(open.host);
    for (const Vector<double>& distances : sample.centre_distances) {
      Tally tally(radius, integral, distances.size());
      for (const double distance : distances) tally.add(distance);
      shares.push_back(tally.share());
    }
    std::sort(shares.begin(), shares.end());
    return std::optional<UsualShare>(
        {shares[shares.size() / 2],
         std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size())});
  });
}

}  // namespace metricdb::pg
