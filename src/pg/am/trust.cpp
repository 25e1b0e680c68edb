#include <bitset>
#include <string_view>

#include "storage/writer.h"

// The core's headers come first.
#include "pg/am/open_index.h"
#include "pg/am/trust.h"

extern "C" {
#include <access/parallel.h>
#include <access/xact.h>
#include <catalog/pg_proc.h>
#include <utils/builtins.h>
#include <utils/inval.h>
#include <utils/regproc.h>
#include <utils/syscache.h>
#include <utils/xid8.h>
}

namespace metricdb::pg {
namespace {

enum class Fault { kNone, kForeignFormat, kNotImmutable, kMissedRows, kChangedFunction, kCount };

// A value of Meta::missed_by that no rollback cancels.
constexpr uint64_t kMissedForGood = UINT64_MAX;

// Counts invalidations of pg_proc. Any function may be one that a distance function calls.
uint64_t function_changes() {
  static uint64_t changes = 0;
  if (changes == 0) {
    CacheRegisterSyscacheCallback(
        PROCOID, [](Datum, int, uint32) { ++changes; }, 0);
    changes = 1;
  }
  return changes;
}

// A test of a user's function is repeated when any of these changes.
struct TestInputs {
  uint64_t function_changes = 0;
  uint64_t identity = 0;
  std::array<PageRef, 2> models;

  bool operator==(const TestInputs&) const = default;
};

// Kept in rd_amcache. The server may free that whenever it reads a catalog, so callers work on a
// copy.
struct Cached {
  uint32_t model_version = 0;
  Oid user_function = InvalidOid;  // none for a built-in class
  TestInputs tested;
  bool has_changed = false;  // what that test found
};

void remember(Relation index, const Cached& cached) {
  if (index->rd_amcache == nullptr)
    index->rd_amcache = MemoryContextAlloc(index->rd_indexcxt, sizeof cached);
  *static_cast<Cached*>(index->rd_amcache) = cached;
}

Cached cached_for(Relation index) {
  if (index->rd_amcache != nullptr) return *static_cast<Cached*>(index->rd_amcache);
  const Cached cached{.model_version = model_version_of(index),
                      .user_function = user_function_of(index)};
  remember(index, cached);
  return cached;
}

enum class Outcome { kRunningElsewhere, kRolledBack, kStands };

// What has become of the transaction in Meta::missed_by. One that is too old to look up stands.
Outcome outcome_of(uint64_t missed_by) {
  const FullTransactionId id = FullTransactionIdFromU64(missed_by);
  if (!FullTransactionIdPrecedes(id, ReadNextFullTransactionId())) return Outcome::kStands;
  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, nullptr, 1, InvalidOid, nullptr, nullptr);
  call->args[0] = {FullTransactionIdGetDatum(id), false};
  const Datum result = pg_xact_status(call);
  if (call->isnull) return Outcome::kStands;
  const std::string_view status = TextDatumGetCString(result);
  if (status == "aborted") return Outcome::kRolledBack;
  return status == "committed" || TransactionIdIsCurrentTransactionId(XidFromFullTransactionId(id))
             ? Outcome::kStands
             : Outcome::kRunningElsewhere;
}

TestInputs inputs_of(const Meta& meta, uint64_t changes) {
  return {changes, meta.identity, {meta.model, meta.old_model}};
}

// Measures again the distances that the models recorded when they were trained.
void test_function(Relation index, Cached& cached) {
  const uint64_t changes = function_changes();
  ErrorContextCallback explanation{
      error_context_stack,
      [](void* index) {
        errcontext(
            "testing whether the distance function of index \"%s\" has changed; if it "
            "has, run REINDEX",
            RelationGetRelationName(static_cast<Relation>(index)));
      },
      index};
  error_context_stack = &explanation;
  cached.has_changed = call_core([&] {
    const ScopedContext context("metricdb function test");
    OpenIndex open(index);
    while (true) {
      const Meta meta = open.index.meta();
      cached.tested = inputs_of(meta, changes);
      try {
        return !std::ranges::all_of(cached.tested.models, [&](PageRef model) {
          return open.index.sketch(meta, model).was_trained_with(open.index.metric, open.host);
        });
      } catch (const StalePage&) {
        if (inputs_of(open.index.meta(), changes) == cached.tested) throw;
      } catch (const Error& error) {
        // The function now returns NULL, NaN or a negative number, which it did not in training.
        if (error.kind != ErrorKind::kInvalidValue && error.kind != ErrorKind::kNullValue) throw;
        return true;
      }
    }
  });
  error_context_stack = explanation.previous;
  remember(index, cached);
}

// What the metapage says.
struct Stored {
  bool is_foreign = false;
  uint64_t missed_by = 0;
  TestInputs inputs;
};

// A page that is no metapage passes, so that only the statements that use the index fail.
Stored read_stored(Relation index, const Cached& cached) {
  const uint64_t changes = function_changes();
  return call_core([&]() -> Stored {
    BufferStore store(index);
    try {
      const Pinned<Meta> meta(store, kMetaRef);
      if (meta->magic != kMagic) return {};
      return {!has_known_format(*meta) || meta->model_version != cached.model_version,
              meta->missed_by, inputs_of(*meta, changes)};
    } catch (const StalePage&) {
      return {};
    }
  });
}

// Whether a changed user's function counts as a fault, and whether it may be called to find out.
enum class Function { kIgnore, kUseLastTest, kTest };

Fault find_fault(Relation index, Function function) {
  Cached cached = cached_for(index);
  const Stored stored = read_stored(index, cached);
  if (stored.is_foreign) return Fault::kForeignFormat;
  const bool asks = function != Function::kIgnore && OidIsValid(cached.user_function);
  if (asks && func_volatile(cached.user_function) != PROVOLATILE_IMMUTABLE)
    return Fault::kNotImmutable;
  // The rows of a transaction that is still running are in no other's snapshot.
  if (stored.missed_by != 0 && outcome_of(stored.missed_by) == Outcome::kStands)
    return Fault::kMissedRows;
  if (!asks) return Fault::kNone;
  if (cached.tested != stored.inputs) {
    if (function != Function::kTest) return Fault::kNone;
    test_function(index, cached);
  }
  return cached.has_changed ? Fault::kChangedFunction : Fault::kNone;
}

void report(int level, Relation index, Fault fault) {
  const char* name = quote_qualified_identifier(get_namespace_name(RelationGetNamespace(index)),
                                                RelationGetRelationName(index));
  const Oid function = cached_for(index).user_function;
  const char* signature = OidIsValid(function) ? format_procedure_qualified(function) : "";
  const char* cause = "It missed rows while its distance function was changed.";
  const char* cure = psprintf("Run REINDEX INDEX %s.", name);
  if (fault == Fault::kForeignFormat) {
    cause = "Another release of metricdb wrote it, in a format that this one does not read.";
    cure = psprintf(
        "%s After an upgrade, ALTER EXTENSION metricdb UPDATE rebuilds all such indexes.", cure);
  } else if (fault == Fault::kNotImmutable) {
    cause = psprintf("Its distance function %s is no longer IMMUTABLE.", signature);
    cure = psprintf(
        "Run ALTER FUNCTION %s IMMUTABLE and, if the table has been written to "
        "meanwhile, REINDEX INDEX %s.",
        signature, name);
  } else if (fault == Fault::kChangedFunction) {
    cause = psprintf("Its distance function %s no longer gives the results that it was built with.",
                     signature);
  }
  ereport(
      level,
      errcode(level == ERROR ? ERRCODE_INDEX_CORRUPTED : ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("metric index \"%s\" cannot be used", RelationGetRelationName(index)),
      errdetail("%s", cause), errhint("%s", cure));
}

// Returns whether there is no fault. Warns of each kind once, since an upgrade affects every index.
bool passes(Relation index, Fault fault) {
  static std::bitset<static_cast<size_t>(Fault::kCount)> has_warned;
  if (fault == Fault::kNone) return true;
  // Missed rows follow from a changed function, and have the same cure.
  const auto kind =
      static_cast<size_t>(fault == Fault::kMissedRows ? Fault::kChangedFunction : fault);
  if (!has_warned[kind] && !IsParallelWorker()) report(WARNING, index, fault);
  has_warned[kind] = true;
  return false;
}

// Sets Meta::missed_by to what `update` makes of it, under the writer lock.
template <class Update>
void update_missed_by(Relation index, Update update) {
  call_core_on(index, [&] {
    BufferStore store(index);
    ContextHost host;
    Writer writer(store, host);
    uint64_t& missed_by = writer.meta().missed_by;
    const uint64_t before = missed_by;
    missed_by = call_server([&] { return update(before); });
    if (missed_by != before) writer.save_meta();
    return true;
  });
}

// Records that the index lacks rows unless `transaction` rolls back. Cached plans for the table are
// invalidated, so that they stop using the index.
void mark_missed_rows(Relation index, uint64_t transaction) {
  update_missed_by(index, [&](uint64_t earlier) {
    const Outcome outcome = earlier == 0 ? Outcome::kRolledBack : outcome_of(earlier);
    if (outcome == Outcome::kRolledBack) return transaction;
    // The metapage has room for one transaction, so two that may end differently leave a lasting
    // mark.
    return outcome == Outcome::kStands && transaction != kMissedForGood ? earlier : kMissedForGood;
  });
  CacheInvalidateRelcacheByRelid(index->rd_index->indrelid);
}

void abandon(Relation index) {
  call_core_on(index, [&] {
    BufferStore store(index);
    abandon_index(store);
    return true;
  });
}

}  // namespace

uint32_t model_version_of(Relation index) {
  return call_core([&] {
    const ScopedContext context("metricdb class");
    return OpenIndex(index).index.family.model_version();
  });
}

Oid user_function_of(Relation index) {
  const int column = IndexRelationGetNumberOfKeyAttributes(index) - 1;
  return definition_of(index, column).traits.runs_user_code ? distance_of(index, column)
                                                            : InvalidOid;
}

bool may_plan(Relation index) { return passes(index, find_fault(index, Function::kUseLastTest)); }

bool may_search(Relation index) { return passes(index, find_fault(index, Function::kTest)); }

void require_trust(Relation index, bool uses_distance) {
  const Fault fault = find_fault(index, uses_distance ? Function::kTest : Function::kIgnore);
  if (fault != Fault::kNone) report(ERROR, index, fault);
}

bool begin_insert(Relation index) {
  const Fault fault = find_fault(index, Function::kTest);
  if (fault == Fault::kForeignFormat) {
    abandon(index);
  } else if (fault != Fault::kNone && find_fault(index, Function::kIgnore) == Fault::kNone) {
    mark_missed_rows(index, U64FromFullTransactionId(GetCurrentFullTransactionId()));
  }
  return passes(index, fault);
}

// The insert may have stored distances of other rows too, as when it split a region. A rollback
// would not undo that, so the mark is a lasting one.
void end_insert(Relation index) {
  const Fault fault = find_fault(index, Function::kTest);
  if (fault == Fault::kChangedFunction || fault == Fault::kNotImmutable)
    mark_missed_rows(index, kMissedForGood);
}

bool begin_vacuum(Relation index) {
  const Stored stored = read_stored(index, cached_for(index));
  if (stored.is_foreign) {
    abandon(index);
    return passes(index, Fault::kForeignFormat);
  }
  // Clear the mark of a rolled-back transaction while the server still knows its outcome.
  if (stored.missed_by != 0) {
    update_missed_by(index, [](uint64_t missed_by) -> uint64_t {
      return missed_by != 0 && outcome_of(missed_by) == Outcome::kRolledBack ? 0 : missed_by;
    });
  }
  return true;
}

bool may_describe(Relation index) {
  const Fault fault = find_fault(index, Function::kUseLastTest);
  if (fault != Fault::kNone) report(NOTICE, index, fault);
  return fault != Fault::kForeignFormat;
}

void leave_unbuilt(Relation index) {
  mark_missed_rows(index, kMissedForGood);
  report(WARNING, index, Fault::kNotImmutable);
}

}  // namespace metricdb::pg
