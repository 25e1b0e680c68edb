#include "pg/ops/vector_arrays.h"

#include "base/limits.h"
#include "pg/bridge/memory.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <utils/array.h>
#include <utils/builtins.h>
}

namespace metricdb::pg {
namespace {

[[noreturn]] void refuse(ErrorKind kind, const char* name, const std::string& fault,
                         const std::string& detail = {}) {
  throw Error(kind, name + (" " + fault), detail);
}

size_t count_elements(ArrayType* array, const char* name) {
  if (ARR_NDIM(array) == 0) refuse(ErrorKind::kInvalidValue, name, "must not be empty");
  if (ARR_NDIM(array) > 1) {
    refuse(ErrorKind::kInvalidValue, name, "must be a one-dimensional array");
  }
  const auto count = static_cast<size_t>(ARR_DIMS(array)[0]);
  if (count > kMaxDimensions) {
    refuse(ErrorKind::kLimitExceeded, name,
           "has " + std::to_string(count) + " dimensions, but the limit is " +
               std::to_string(kMaxDimensions));
  }
  if (ARR_HASNULL(array) && array_contains_nulls(array)) {
    refuse(ErrorKind::kNullValue, name, "must not contain NULL");
  }
  return count;
}

template <class Number>
void round_elements(ArrayType* array, std::span<float> floats) {
  const auto* numbers = reinterpret_cast<const Number*>(ARR_DATA_PTR(array));
  for (size_t i = 0; i < floats.size(); ++i) floats[i] = static_cast<float>(numbers[i]);
}

// Two literals without a type arrive as arrays of text.
void parse_elements(ArrayType* array, std::span<float> floats) {
  call_server([&] {
    const Oid type = ARR_ELEMTYPE(array);
    Datum* elements = nullptr;
    int count = 0;
    deconstruct_array(array, type, -1, false, TYPALIGN_INT, &elements, nullptr, &count);
    for (int i = 0; i < count; ++i) {
      floats[i] = DatumGetFloat4(
          type == NUMERICOID
              ? DirectFunctionCall1(numeric_float4, elements[i])
              : DirectFunctionCall1(float4in, CStringGetDatum(TextDatumGetCString(elements[i]))));
    }
  });
}

std::span<const float> read_elements(ArrayType* array, size_t count) {
  const Oid type = ARR_ELEMTYPE(array);
  if (type == FLOAT4OID) return {reinterpret_cast<const float*>(ARR_DATA_PTR(array)), count};
  const std::span floats(static_cast<float*>(ContextHost().allocate(count * sizeof(float))), count);
  switch (type) {
    case FLOAT8OID:
      round_elements<double>(array, floats);
      break;
    case INT2OID:
      round_elements<int16>(array, floats);
      break;
    case INT4OID:
      round_elements<int32>(array, floats);
      break;
    case INT8OID:
      round_elements<int64>(array, floats);
      break;
    case NUMERICOID:
    case TEXTOID:
      parse_elements(array, floats);
      break;
    default:
      throw Error(ErrorKind::kInvalidArgument,
                  std::string("vector must be an array of numbers, not of ") +
                      call_server([&] { return format_type_be(type); }),
                  {}, "Cast it to real[].");
  }
  return floats;
}

[[noreturn]] void throw_not_finite(ArrayType* array, std::span<const float> floats,
                                   const char* name) {
  const size_t at =
      std::ranges::find_if_not(floats, [](float x) { return std::isfinite(x); }) - floats.begin();
  const bool overflowed = ARR_ELEMTYPE(array) == FLOAT8OID &&
                          std::isfinite(reinterpret_cast<const double*>(ARR_DATA_PTR(array))[at]);
  refuse(ErrorKind::kInvalidValue, name,
         overflowed               ? "element is out of range for type real"
         : std::isnan(floats[at]) ? "must not contain NaN"
                                  : "must not contain infinity",
         "It is element " + std::to_string(at + 1) + ".");
}

}  // namespace

Bytes read_vector(Datum value, const char* name) {
  auto* array = reinterpret_cast<ArrayType*>(DatumGetPointer(value));
  if (VARATT_IS_EXTENDED(array)) array = call_server([&] { return DatumGetArrayTypeP(value); });
  const std::span<const float> floats = read_elements(array, count_elements(array, name));
  const Bytes vector = bytes_of(floats.data(), floats.size());
  if (!all_finite(vector)) throw_not_finite(array, floats, name);
  return vector;
}

Bytes read_weights(Datum array) { return read_vector(array, "weight vector"); }

VectorQuery read_weighted_query(Datum record) {
  std::array<Datum, 2> fields{};
  std::array<bool, 2> nulls{};
  call_server([&] {
    HeapTupleHeader tuple = DatumGetHeapTupleHeader(record);
    for (AttrNumber i = 0; i < 2; ++i) fields[i] = GetAttributeByNum(tuple, i + 1, &nulls[i]);
  });
  if (nulls[0] || nulls[1]) {
    throw Error(ErrorKind::kNullValue, "weighted query must have a point and weights");
  }
  const VectorQuery query{read_vector(fields[0]), read_weights(fields[1])};
  if (query.weights.size() != query.point.size()) {
    throw Error(ErrorKind::kInvalidValue,
                "vector has " + std::to_string(query.point.size() / sizeof(float)) +
                    " dimensions, but there are " +
                    std::to_string(query.weights.size() / sizeof(float)) + " weights");
  }
  for (size_t at = 0; at < query.weights.size(); at += sizeof(float)) {
    if (load<float>(&query.weights[at]) < 0) {
      throw Error(ErrorKind::kInvalidValue, "weight must not be negative",
                  "It is weight " + std::to_string(at / sizeof(float) + 1) + ".");
    }
  }
  return query;
}

void require_same_dimensions(Bytes a, Bytes b) {
  if (a.size() == b.size()) return;
  throw Error(ErrorKind::kInvalidValue,
              "vectors have different dimensions: " + std::to_string(a.size() / sizeof(float)) +
                  " and " + std::to_string(b.size() / sizeof(float)));
}

}  // namespace metricdb::pg
