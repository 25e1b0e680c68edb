// The operator classes of metricdb_vector. They know the layout of pgvector's types, which its
// tables on disk fix, and need none of its headers.

#include "metric/bit_string.h"
#include "metric/vector_metric.h"
#include "pg/ops/plain_class.h"
#include "pg/ops/value_bytes.h"
#include "sketch/beyond/beyond.h"
#include "sketch/signature/signature.h"

extern "C" {
#include <access/genam.h>
}

namespace metricdb::pg {
namespace {

using beyond::Element;
using beyond::Space;

// Not symmetric: pgvector lets the compiler reorder its sums, which may then round differently when
// the arguments are swapped.
constexpr ClassTraits kPgvectorTraits{
    .distance_time = linear_distance_time, .pruning = vector_pruning, .takes_splits = true};

// In `vector` and `halfvec`, this lies between the varlena header and the elements.
struct Prefix {
  int16_t dimensions;
  int16_t unused;
};

// A key is the elements alone.
Bytes elements_of(Datum value) { return varlena_contents(value).subspan(sizeof(Prefix)); }

// Calls pgvector's function, whose rounding depends on how it was compiled and on the processor.
class PgvectorProbe final : public Probe {
 public:
  PgvectorProbe(FmgrInfo* function, Bytes query, bool query_first, size_t dimensions, Host& host)
      : function_(function), query_first_(query_first), query_(kElementsAt, host), key_(host) {
    append(query_, query);
    SET_VARSIZE(query_.data(), query_.size());
    store(&query_[VARHDRSZ], Prefix{static_cast<int16_t>(dimensions), 0});
    key_ = query_;
  }

  double distance(Bytes key, double /*limit*/) override {
    require_key_size(key, key_.size() - kElementsAt);
    std::ranges::copy(key, &key_[kElementsAt]);
    Datum first = PointerGetDatum(key_.data());
    Datum second = PointerGetDatum(query_.data());
    if (query_first_) std::swap(first, second);
    return call_server([&] { return DatumGetFloat8(FunctionCall2(function_, first, second)); });
  }

 private:
  static constexpr size_t kElementsAt = VARHDRSZ + sizeof(Prefix);

  FmgrInfo* function_;
  bool query_first_;
  ByteVector query_;
  ByteVector key_;
};

class PgvectorMetric final : public Metric {
 public:
  PgvectorMetric(FmgrInfo* function, size_t element_bytes)
      : function_(function), element_bytes_(element_bytes) {}

  Owned<Probe> probe(Bytes query, Host& host) const override {
    return make_owned<PgvectorProbe>(host, function_, query, query_first, shape(query), host);
  }

  uint32_t shape(Bytes key) const override { return key.size() / element_bytes_; }

  bool query_first = false;

 private:
  FmgrInfo* function_;  // belongs to the open index
  size_t element_bytes_;
};

class PgvectorClass final : public OperatorClass {
 public:
  PgvectorClass(FmgrInfo* function, const Space& space)
      : metric_(function, space.element_bytes()), family_(space) {}

  Bytes key(Datum value) const override { return elements_of(value); }
  std::optional<Bytes> query(Datum value, Oid /*type*/) const override { return key(value); }
  void set_query_first(bool query_first) override { metric_.query_first = query_first; }
  const Metric& metric() const override { return metric_; }
  const SketchFamily& sketches() const override { return family_; }

 private:
  PgvectorMetric metric_;
  beyond::Family family_;
};

template <Element kElement, VectorDistance kDistance>
Owned<OperatorClass> open_class(Relation index, int column, Host& host) {
  const Space space{kDistance, kElement, beyond::Arithmetic::kSingle};
  FmgrInfo* function = call_server(
      [&] { return index_getprocinfo(index, static_cast<AttrNumber>(column + 1), kDistanceProc); });
  return make_owned<PgvectorClass>(host, function, space);
}

// Unlike metric_jaccard, pgvector puts two strings of zeros at 1, and rounds twice.
double pgvector_jaccard(BitCounts counts) {
  if (counts.both == 0) return 1;
  return 1 - static_cast<double>(counts.both) / static_cast<double>(counts.either);
}

Owned<OperatorClass> open_jaccard_class(Relation /*index*/, int /*column*/, Host& host) {
  return make_plain_class(host, varlena_contents,
                          BitStringMetric(BitLayout::kCounted, pgvector_jaccard),
                          SignatureFamily::for_jaccard(BitLayout::kCounted));
}

using enum Element;
using enum VectorDistance;

}  // namespace

METRICDB_OPERATOR_CLASS(metricdb_vector_l2_class, kPgvectorTraits, (open_class<kFloat, kEuclidean>))
METRICDB_OPERATOR_CLASS(metricdb_vector_cosine_class, kPgvectorTraits,
                        (open_class<kFloat, kCosine>))
METRICDB_OPERATOR_CLASS(metricdb_vector_ip_class, kPgvectorTraits,
                        (open_class<kFloat, kNegativeInnerProduct>))
METRICDB_OPERATOR_CLASS(metricdb_vector_l1_class, kPgvectorTraits, (open_class<kFloat, kManhattan>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_l2_class, kPgvectorTraits, (open_class<kHalf, kEuclidean>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_cosine_class, kPgvectorTraits,
                        (open_class<kHalf, kCosine>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_ip_class, kPgvectorTraits,
                        (open_class<kHalf, kNegativeInnerProduct>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_l1_class, kPgvectorTraits, (open_class<kHalf, kManhattan>))
METRICDB_OPERATOR_CLASS(metricdb_bit_jaccard_class, kSignatureTraits, open_jaccard_class)

}  // namespace metricdb::pg
