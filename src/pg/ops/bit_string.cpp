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

template <class Bits>
Bytes integer_key(Datum value) {
  const auto bits = static_cast<Bits>(sizeof(Bits) == sizeof(int64) ? DatumGetInt64(value)
                                                                    : DatumGetInt32(value));
  return copy_to_context(bytes_of(&bits));
}

// Whether an integer spells a 16-bit hash, with or without a sign.
bool fits_16_bits(int32 value) { return value >= INT16_MIN && value <= UINT16_MAX; }

// The query may be an integer as well as a smallint.
class SmallintClass final : public OperatorClass {
 public:
  Bytes key(Datum value) const override { return integer_key<uint16>(value); }

  std::optional<Bytes> query(Datum value, Oid /*type*/) const override {
    if (!fits_16_bits(DatumGetInt32(value))) return std::nullopt;
    return key(value);
  }

  const Metric& metric() const override { return metric_; }
  const SketchFamily& sketches() const override { return family_; }

 private:
  BitStringMetric metric_{BitLayout::kBytes, hamming_of};
  SignatureFamily family_ = SignatureFamily::for_hamming(BitLayout::kBytes);
};

Owned<OperatorClass> open_smallint_class(Relation /*index*/, int /*column*/, Host& host) {
  return make_owned<SmallintClass>(host);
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

METRICDB_C_FUNCTION(metricdb_int4_hamming) {
  PG_RETURN_INT32(std::popcount(static_cast<uint32>(PG_GETARG_INT32(0) ^ PG_GETARG_INT32(1))));
}

METRICDB_C_FUNCTION(metricdb_int2_hamming) {
  PG_RETURN_INT32(std::popcount(static_cast<uint16>(PG_GETARG_INT16(0) ^ PG_GETARG_INT16(1))));
}

METRICDB_C_FUNCTION(metricdb_int24_hamming) {
  const int32 other = PG_GETARG_INT32(1);
  if (!fits_16_bits(other)) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("cannot compare a smallint hash with an integer of more than 16 bits"),
            errhint("If both are 32-bit hashes, cast the smallint to integer."));
  }
  PG_RETURN_INT32(std::popcount(static_cast<uint16>(PG_GETARG_INT16(0) ^ other)));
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
                        (open_hamming_class<BitLayout::kBytes, integer_key<uint64>>))
METRICDB_OPERATOR_CLASS(metricdb_int4_hamming_class, kHammingTraits,
                        (open_hamming_class<BitLayout::kBytes, integer_key<uint32>>))
METRICDB_OPERATOR_CLASS(metricdb_int2_hamming_class, kHammingTraits, open_smallint_class)
METRICDB_OPERATOR_CLASS(metricdb_varbit_hamming_class, kHammingTraits,
                        (open_hamming_class<BitLayout::kCounted, varlena_contents>))
METRICDB_OPERATOR_CLASS(metricdb_bytea_hamming_class, kHammingTraits,
                        (open_hamming_class<BitLayout::kBytes, varlena_contents>))
METRICDB_OPERATOR_CLASS(metricdb_varbit_jaccard_class, kSignatureTraits, open_jaccard_class)

}  // namespace metricdb::pg
