#include <hwy/targets.h>

#include <bit>

#include "sketch/pivot/model.h"

// Highway's, the standard and the core's headers come first.
#include "pg/am/options.h"
#include "pg/ops/operator_class.h"

extern "C" {
#include <access/reloptions.h>
#include <utils/guc.h>
}

namespace metricdb::pg {
namespace {

constexpr int kMaxSplits = 8;

struct StoredOptions {
  int32 varlena_header;
  int pivots;
  int splits;
};

relopt_kind option_kind;
double recall = 1;
bool use_avx512 = true;

bool check_recall(double* value, void** /*extra*/, GucSource /*source*/) {
  GUC_check_errdetail("Recall must be greater than 0.");
  return *value > 0;
}

void assign_avx512(bool allowed, void* /*extra*/) {
  // Better targets have lower bits.
  if (allowed != use_avx512) hwy::DisableTargets(allowed ? 0 : HWY_AVX2 - 1);
}

}  // namespace

void define_options() {
  option_kind = add_reloption_kind();
  add_int_reloption(option_kind, "pivots", "Number of pivots; chosen from the data when absent", 0,
                    1, kMaxPivots, ShareUpdateExclusiveLock);
  add_int_reloption(option_kind, "splits", "Bits per dimension; chosen from the data when absent",
                    0, 1, kMaxSplits, ShareUpdateExclusiveLock);
  DefineCustomRealVariable("metricdb.recall",
                           "The mean recall that a search for the nearest rows must keep.",
                           "Below 1, ORDER BY distance LIMIT k may stop early.", &recall, 1, 0, 1,
                           PGC_USERSET, GUC_EXPLAIN, check_recall, nullptr, nullptr);
  DefineCustomBoolVariable("metricdb.avx512",
                           "Lets metricdb use AVX-512 where the processor has it.",
                           "For benchmarks and tests. Results do not depend on it.", &use_avx512,
                           true, PGC_USERSET, GUC_NOT_IN_SAMPLE, nullptr, assign_avx512, nullptr);
  MarkGUCPrefixReserved("metricdb");
}

bytea* parse_options(Datum options, bool validate) {
  static const std::array<relopt_parse_elt, 2> kFields{{
      {"pivots", RELOPT_TYPE_INT, offsetof(StoredOptions, pivots)},
      {"splits", RELOPT_TYPE_INT, offsetof(StoredOptions, splits)},
  }};
  auto* stored = static_cast<StoredOptions*>(build_reloptions(
      options, validate, option_kind, sizeof(StoredOptions), kFields.data(), kFields.size()));
  if (validate && stored != nullptr && std::popcount(static_cast<unsigned>(stored->splits)) > 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("value %d is not valid for option \"splits\"", stored->splits),
            errdetail("Valid values are 1, 2, 4 and 8."));
  }
  return reinterpret_cast<bytea*>(stored);
}

double wanted_recall() { return recall; }

SketchOptions options_of(Relation index) {
  const auto* stored = reinterpret_cast<const StoredOptions*>(index->rd_options);
  if (stored == nullptr) return {};
  return {static_cast<uint32_t>(stored->pivots), static_cast<uint32_t>(stored->splits)};
}

// This cannot be an error. ALTER INDEX validates options without knowing the class, so an error
// here would surface later, in TRUNCATE, VACUUM FULL or a restore.
void warn_of_unused_options(Relation index) {
  const ClassTraits& traits =
      definition_of(index, IndexRelationGetNumberOfKeyAttributes(index) - 1).traits;
  const auto warn = [&](const char* option, const char* use) {
    ereport(WARNING, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("option \"%s\" has no effect on index \"%s\"", option,
                   RelationGetRelationName(index)),
            errdetail("It is for %s.", use),
            errhint("Remove it with ALTER INDEX ... RESET (%s).", option));
  };
  const SketchOptions options = options_of(index);
  if (options.pivots != 0 && !traits.takes_pivots) warn("pivots", "text and for your own metrics");
  if (options.splits != 0 && !traits.takes_splits) warn("splits", "vectors");
}

}  // namespace metricdb::pg
