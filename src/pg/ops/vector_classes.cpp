// The operator classes on arrays as vectors.

#include "pg/bridge/memory.h"
#include "pg/ops/operator_class.h"
#include "pg/ops/vector_arrays.h"
#include "sketch/beyond/beyond.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace metricdb::pg {
namespace {

constexpr ClassTraits kArrayTraits{.distance_time = linear_distance_time,
                                   .pruning = vector_pruning,
                                   .symmetric = true,
                                   .takes_splits = true};

class ArrayClass final : public OperatorClass {
 public:
  explicit ArrayClass(VectorDistance distance)
      : weighted_(distance == VectorDistance::kWeighted), metric_(distance), family_({distance}) {}

  Bytes key(Datum value) const override { return read_vector(value); }

  std::optional<Bytes> query(Datum value, Oid type) const override {
    try {
      if (!weighted_ || !call_server([&] { return type_is_rowtype(type); })) return key(value);
      const VectorQuery query = read_weighted_query(value);
      const size_t size = VectorQuery::weighted_bytes(query.point.size());
      auto* bytes = static_cast<uint8_t*>(ContextHost().allocate(size));
      VectorQuery::write_weighted(query.point, query.weights, bytes);
      return Bytes(bytes, size);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const Metric& metric() const override { return metric_; }
  const SketchFamily& sketches() const override { return family_; }

 private:
  bool weighted_;
  VectorMetric metric_;
  beyond::Family family_;
};

// The parser may cast a column to the query's type. These types round to the same floats either
// way, whereas bigint and numeric might round twice.
void require_vector_column(Relation index, int column) {
  const Oid type = TupleDescAttr(RelationGetDescr(index), column)->atttypid;
  const Oid element = call_server([&] { return get_base_element_type(type); });
  if (element == FLOAT4OID || element == FLOAT8OID || element == INT2OID || element == INT4OID) {
    return;
  }
  throw Error(ErrorKind::kUnsupported, std::string("cannot index type ") + call_server([&] {
                                         return format_type_be(type);
                                       }) + " as a vector",
              "Vectors are arrays of real, double precision, smallint or integer.",
              "Index the expression (column::real[]), and use the same one in queries.");
}

template <VectorDistance kDistance>
Owned<OperatorClass> open_array_class(Relation index, int column, Host& host) {
  require_vector_column(index, column);
  return make_owned<ArrayClass>(host, kDistance);
}

}  // namespace

METRICDB_OPERATOR_CLASS(metricdb_l2_class, kArrayTraits,
                        open_array_class<VectorDistance::kEuclidean>)
METRICDB_OPERATOR_CLASS(metricdb_cosine_class, kArrayTraits,
                        open_array_class<VectorDistance::kCosine>)
METRICDB_OPERATOR_CLASS(metricdb_ip_class, kArrayTraits,
                        open_array_class<VectorDistance::kNegativeInnerProduct>)
METRICDB_OPERATOR_CLASS(metricdb_l1_class, kArrayTraits,
                        open_array_class<VectorDistance::kManhattan>)
METRICDB_OPERATOR_CLASS(metricdb_linf_class, kArrayTraits,
                        open_array_class<VectorDistance::kChebyshev>)
METRICDB_OPERATOR_CLASS(metricdb_intersection_class, kArrayTraits,
                        open_array_class<VectorDistance::kIntersection>)
METRICDB_OPERATOR_CLASS(metricdb_subspace_class, kArrayTraits,
                        open_array_class<VectorDistance::kWeighted>)

}  // namespace metricdb::pg
