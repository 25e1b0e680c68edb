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
  PgvectorProbe(FmgrInfo* function, Bytes query, size_t dimensions, Host& host)
      : function_(function), query_(kElementsAt, host), key_(host) {
    append(query_, query);
    SET_VARSIZE(query_.data(), query_.size());
    store(&query_[VARHDRSZ], Prefix{static_cast<int16_t>(dimensions), 0});
    key_ = query_;
  }

  double distance(Bytes key, double /*limit*/) override {
    require_key_size(key, key_.size() - kElementsAt);
    std::ranges::copy(key, &key_[kElementsAt]);
    return call_server([&] {
      return DatumGetFloat8(
          FunctionCall2(function_, PointerGetDatum(key_.data()), PointerGetDatum(query_.data())));
    });
  }

 private:
  static constexpr size_t kElementsAt = VARHDRSZ + sizeof(Prefix);

  FmgrInfo* function_;
  ByteVector query_;
  ByteVector key_;
};

class PgvectorMetric final : public Metric {
 public:
  PgvectorMetric(FmgrInfo* function, size_t element_bytes)
      : function_(function), element_bytes_(element_bytes) {}

  Owned<Probe> probe(Bytes query, Host& host) const override {
    return make_owned<PgvectorProbe>(host, function_, query, shape(query), host);
  }

  uint32_t shape(Bytes key) const override { return key.size() / element_bytes_; }

 private:
  FmgrInfo* function_;  // belongs to the open index
  size_t element_bytes_;
};

template <Element kElement, VectorDistance kDistance>
Owned<OperatorClass> open_class(Relation index, int column, Host& host) {
  const Space space{kDistance, kElement, beyond::Arithmetic::kSingle};
  FmgrInfo* function = call_server(
      [&] { return index_getprocinfo(index, static_cast<AttrNumber>(column + 1), kDistanceProc); });
  return make_plain_class(host, elements_of, PgvectorMetric(function, space.element_bytes()),
                          beyond::Family(space));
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

METRICDB_OPERATOR_CLASS(metricdb_vector_l2_class, (open_class<kFloat, kEuclidean>))
METRICDB_OPERATOR_CLASS(metricdb_vector_cosine_class, (open_class<kFloat, kCosine>))
METRICDB_OPERATOR_CLASS(metricdb_vector_ip_class, (open_class<kFloat, kNegativeInnerProduct>))
METRICDB_OPERATOR_CLASS(metricdb_vector_l1_class, (open_class<kFloat, kManhattan>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_l2_class, (open_class<kHalf, kEuclidean>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_cosine_class, (open_class<kHalf, kCosine>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_ip_class, (open_class<kHalf, kNegativeInnerProduct>))
METRICDB_OPERATOR_CLASS(metricdb_halfvec_l1_class, (open_class<kHalf, kManhattan>))
METRICDB_OPERATOR_CLASS(metricdb_bit_jaccard_class, open_jaccard_class)

}  // namespace metricdb::pg
