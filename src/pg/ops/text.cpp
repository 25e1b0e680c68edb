// Edit distances in SQL, and their operator classes.
#include "sketch/text/text.h"

#include "base/rounding.h"
#include "metric/edit.h"
#include "pg/ops/plain_class.h"
#include "pg/ops/value_bytes.h"

extern "C" {
#include <mb/pg_wchar.h>
}

namespace metricdb::pg {
namespace {

// These figures were fitted to the benchmark's sets of strings.
double edit_distance_time(double key_bytes) {
  constexpr double kTimePerPairOfCharacters = 0.03;
  return kTimePerPairOfCharacters * key_bytes * key_bytes;
}

Pruning edit_pruning(double key_bytes) {
  constexpr double kShortKeyBytes = 64;
  return key_bytes <= kShortKeyBytes ? signature_pruning(key_bytes)
                                     : Pruning{.sift_time = 10, .exponent = 0.3};
}

constexpr ClassTraits kEditTraits{.distance_time = edit_distance_time,
                                  .pruning = edit_pruning,
                                  .symmetric = true,
                                  .takes_pivots = true};

// A connection's database, and so its encoding, never changes.
const Charset& server_charset() {
  static const Charset charset = [] {
    Charset found;
    for (size_t i = 0; i < found.trailing.size(); ++i) {
      const std::array<char, 2> lead = {static_cast<char>(0x80 + i), 0};
      found.trailing[i] =
          static_cast<uint8_t>(pg_encoding_mblen(GetDatabaseEncoding(), lead.data()) - 1);
    }
    return found;
  }();
  return charset;
}

Datum edit_distance(Edits edits, FunctionCallInfo fcinfo) {
  Bytes a = varlena_contents(PG_GETARG_DATUM(0));
  Bytes b = varlena_contents(PG_GETARG_DATUM(1));
  // A short query is quicker to prepare, and may fit one machine word.
  if (a.size() > b.size()) std::swap(a, b);
  ContextHost host;
  const double distance =
      EditMetric(edits, server_charset()).probe(a, host)->distance(b, kInfinity);
  return Int32GetDatum(static_cast<int32>(distance));
}

template <Edits kEdits>
Owned<OperatorClass> open_edit_class(Relation /*index*/, int /*column*/, Host& host) {
  return make_plain_class(host, varlena_contents, EditMetric(kEdits, server_charset()),
                          TextFamily(kEdits, server_charset()));
}

}  // namespace

METRICDB_FUNCTION(metricdb_levenshtein) { return edit_distance(Edits::kLevenshtein, fcinfo); }
METRICDB_FUNCTION(metricdb_damerau) { return edit_distance(Edits::kDamerau, fcinfo); }
METRICDB_OPERATOR_CLASS(metricdb_levenshtein_class, kEditTraits,
                        open_edit_class<Edits::kLevenshtein>)
METRICDB_OPERATOR_CLASS(metricdb_damerau_class, kEditTraits, open_edit_class<Edits::kDamerau>)

}  // namespace metricdb::pg
