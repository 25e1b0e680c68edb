// Hamming and Jaccard distances between bit strings in SQL, and their operator classes.
#include "metric/bit_string.h"

#include <bit>

#include "pg/ops/plain_class.h"
#include "pg/ops/value_bytes.h"
#include "sketch/signature/signature.h"

namespace metricdb::pg {
namespace {

constexpr ClassTraits kHammingTraits{.distance_time = linear_distance_time,
                                     .pruning = signature_pruning,
                                     .symmetric = true,
                                     .is_hamming = true};

Bytes int8_key(Datum value) {
  const int64 bits = DatumGetInt64(value);
  return copy_to_context(bytes_of(&bits));
}

double measure(BitLayout layout, BitStringMetric::Formula formula, FunctionCallInfo fcinfo) {
  return BitStringMetric(layout, formula)
      .distance(varlena_contents(PG_GETARG_DATUM(0)), varlena_contents(PG_GETARG_DATUM(1)));
}

template <BitLayout kLayout, Bytes (*kToKey)(Datum)>
Owned<OperatorClass> open_hamming_class(Relation /*index*/, int /*column*/, Host& host) {
  return make_plain_class(host, kToKey, BitStringMetric(kLayout, hamming_of),
                          SignatureFamily::for_hamming(kLayout));
}

Owned<OperatorClass> open_jaccard_class(Relation /*index*/, int /*column*/, Host& host) {
  return make_plain_class(host, varlena_contents, BitStringMetric(BitLayout::kCounted, jaccard_of),
                          SignatureFamily::for_jaccard(BitLayout::kCounted));
}

}  // namespace

METRICDB_C_FUNCTION(metricdb_int8_hamming) {
  PG_RETURN_INT32(std::popcount(static_cast<uint64>(PG_GETARG_INT64(0) ^ PG_GETARG_INT64(1))));
}

METRICDB_FUNCTION(metricdb_varbit_hamming) {
  PG_RETURN_INT32(static_cast<int32>(measure(BitLayout::kCounted, hamming_of, fcinfo)));
}

METRICDB_FUNCTION(metricdb_bytea_hamming) {
  PG_RETURN_INT32(static_cast<int32>(measure(BitLayout::kBytes, hamming_of, fcinfo)));
}

METRICDB_FUNCTION(metricdb_varbit_jaccard) {
  PG_RETURN_FLOAT8(measure(BitLayout::kCounted, jaccard_of, fcinfo));
}

METRICDB_OPERATOR_CLASS(metricdb_int8_hamming_class, kHammingTraits,
                        (open_hamming_class<BitLayout::kBytes, int8_key>))
METRICDB_OPERATOR_CLASS(metricdb_varbit_hamming_class, kHammingTraits,
                        (open_hamming_class<BitLayout::kCounted, varlena_contents>))
METRICDB_OPERATOR_CLASS(metricdb_bytea_hamming_class, kHammingTraits,
                        (open_hamming_class<BitLayout::kBytes, varlena_contents>))
METRICDB_OPERATOR_CLASS(metricdb_varbit_jaccard_class, kSignatureTraits, open_jaccard_class)

}  // namespace metricdb::pg
