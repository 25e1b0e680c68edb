// The SQL functions on arrays as vectors.

#include "pg/ops/vector_arrays.h"

extern "C" {
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <nodes/supportnodes.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
}

namespace metricdb::pg {
namespace {

Datum measure(VectorDistance distance, FunctionCallInfo fcinfo) {
  const Bytes a = read_vector(PG_GETARG_DATUM(0));
  const Bytes b = read_vector(PG_GETARG_DATUM(1));
  require_same_dimensions(a, b);
  PG_RETURN_FLOAT8(vector_distance(distance, a, b));
}

Datum measure_weighted(Datum array, Datum record) {
  const Bytes vector = read_vector(array);
  const VectorQuery query = read_weighted_query(record);
  require_same_dimensions(vector, query.point);
  PG_RETURN_FLOAT8(vector_distance(VectorDistance::kWeighted, vector, query.point, query.weights));
}

// A real[] of zeros. May raise a server error.
ArrayType* make_array(size_t count) {
  const size_t bytes = ARR_OVERHEAD_NONULLS(1) + count * sizeof(float);
  auto* array = static_cast<ArrayType*>(palloc0(bytes));
  SET_VARSIZE(array, bytes);
  array->ndim = 1;
  array->elemtype = FLOAT4OID;
  ARR_DIMS(array)[0] = static_cast<int>(count);
  ARR_LBOUND(array)[0] = 1;
  return array;
}

ArrayType* make_array(Bytes vector) {
  ArrayType* array = make_array(vector.size() / sizeof(float));
  memcpy(ARR_DATA_PTR(array), vector.data(), vector.size());
  return array;
}

// Weights of 1 at `positions` and of 0 elsewhere. May raise a server error.
ArrayType* weights_at(ArrayType* positions, size_t dimensions) {
  Datum* elements = nullptr;
  int count = 0;
  if (array_contains_nulls(positions)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("subspace position must not be NULL"));
  }
  deconstruct_array(positions, INT4OID, sizeof(int32), true, TYPALIGN_INT, &elements, nullptr,
                    &count);
  if (count == 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("subspace must have at least one position"));
  }
  ArrayType* weights = make_array(dimensions);
  for (int i = 0; i < count; ++i) {
    const int32 position = DatumGetInt32(elements[i]);
    if (position < 1 || static_cast<size_t>(position) > dimensions) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("subspace position %d is not between 1 and %zu", position, dimensions),
              errhint("Pass the whole query vector, and count its positions from 1."));
    }
    reinterpret_cast<float*>(ARR_DATA_PTR(weights))[position - 1] = 1;
  }
  return weights;
}

// May raise a server error.
Datum make_weighted_query(FunctionCallInfo fcinfo, Bytes point, ArrayType* weights) {
  TupleDesc type = nullptr;
  get_call_result_type(fcinfo, nullptr, &type);
  std::array fields = {PointerGetDatum(make_array(point)), PointerGetDatum(weights)};
  std::array nulls = {false, false};
  return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(type), fields.data(), nulls.data()));
}

// A cast that the user wrote stays, since an index may be on that very expression.
bool is_needless_cast(Node* argument) {
  if (!IsA(argument, ArrayCoerceExpr)) return false;
  const auto* cast = castNode(ArrayCoerceExpr, argument);
  if (cast->coerceformat != COERCE_IMPLICIT_CAST) return false;
  const Oid to = cast->resulttype;
  const Oid from = get_base_element_type(exprType(reinterpret_cast<Node*>(cast->arg)));
  return (to == FLOAT4ARRAYOID || to == FLOAT8ARRAYOID) &&
         (from == FLOAT4OID || from == INT2OID || from == INT4OID);
}

}  // namespace

METRICDB_FUNCTION(metricdb_l2) { return measure(VectorDistance::kEuclidean, fcinfo); }
METRICDB_FUNCTION(metricdb_cosine_distance) { return measure(VectorDistance::kCosine, fcinfo); }
METRICDB_FUNCTION(metricdb_negative_ip) {
  return measure(VectorDistance::kNegativeInnerProduct, fcinfo);
}
METRICDB_FUNCTION(metricdb_l1) { return measure(VectorDistance::kManhattan, fcinfo); }
METRICDB_FUNCTION(metricdb_linf) { return measure(VectorDistance::kChebyshev, fcinfo); }
METRICDB_FUNCTION(metricdb_intersection_distance) {
  return measure(VectorDistance::kIntersection, fcinfo);
}

METRICDB_FUNCTION(metricdb_weighted_l2) {
  return measure_weighted(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1));
}
METRICDB_FUNCTION(metricdb_weighted_l2_commuted) {
  return measure_weighted(PG_GETARG_DATUM(1), PG_GETARG_DATUM(0));
}

METRICDB_FUNCTION(metricdb_weighted) {
  const Bytes point = read_vector(PG_GETARG_DATUM(0));
  const Bytes weights = read_weights(PG_GETARG_DATUM(1));
  const Datum query =
      call_server([&] { return make_weighted_query(fcinfo, point, make_array(weights)); });
  read_weighted_query(query);  // reports bad weights now, even if no row is ever measured
  return query;
}

METRICDB_FUNCTION(metricdb_subspace) {
  const Bytes point = read_vector(PG_GETARG_DATUM(0));
  return call_server([&] {
    ArrayType* weights = weights_at(PG_GETARG_ARRAYTYPE_P(1), point.size() / sizeof(float));
    return make_weighted_query(fcinfo, point, weights);
  });
}

// Drivers send a query as double precision[], so the parser casts the column to match, one element
// at a time. That costs many times the distance, which rounds to the same reals either way. This
// planner support function drops the cast.
METRICDB_C_FUNCTION(metricdb_vector_support) {
  auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (!IsA(request, SupportRequestSimplify)) PG_RETURN_POINTER(nullptr);
  const FuncExpr* call = castNode(SupportRequestSimplify, request)->fcall;
  List* arguments = NIL;
  bool changed = false;
  for (int i = 0; i < list_length(call->args); ++i) {
    auto* argument = static_cast<Node*>(list_nth(call->args, i));
    if (is_needless_cast(argument)) {
      argument = reinterpret_cast<Node*>(castNode(ArrayCoerceExpr, argument)->arg);
      changed = true;
    }
    arguments = lappend(arguments, argument);
  }
  if (!changed) PG_RETURN_POINTER(nullptr);
  PG_RETURN_POINTER(makeFuncExpr(call->funcid, call->funcresulttype, arguments, call->funccollid,
                                 call->inputcollid, COERCE_EXPLICIT_CALL));
}

}  // namespace metricdb::pg
