// Jaccard distance between arrays as sets in SQL, and its operator class.
#include "metric/set.h"

#include "base/rounding.h"
#include "pg/ops/plain_class.h"
#include "pg/ops/value_bytes.h"
#include "sketch/signature/signature.h"

extern "C" {
#include <access/transam.h>
#include <access/tupmacs.h>
#include <catalog/pg_type.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace metricdb::pg {
namespace {

// The bytes of an integer element, or 0 for text.
size_t element_width(Oid type) {
  if (type >= FirstGenbkiObjectId) type = call_server([&] { return getBaseType(type); });
  if (type == TEXTOID || type == VARCHAROID) return 0;
  if (type == INT2OID) return sizeof(int16);
  if (type == INT4OID) return sizeof(int32);
  if (type == INT8OID) return sizeof(int64);
  const bool fractional = type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID;
  throw Error(
      ErrorKind::kUnsupported,
      std::string("Jaccard distance needs an array of integers or text, not of ") +
          call_server([&] { return format_type_be(type); }),
      {},
      fractional ? "For vectors, use real[] with <-> and beyond_l2_ops. For sets, cast to bigint[]."
                 : "Cast the array to text[].");
}

int64 integer_at(const uint8_t* element, size_t width) {
  if (width == sizeof(int16)) return load<int16>(element);
  return width == sizeof(int32) ? load<int32>(element) : load<int64>(element);
}

ByteVector array_key(Datum value, Host& host) {
  // A copy with a full header, at which the elements are aligned.
  const Bytes contents = varlena_contents(value);
  ByteVector whole(VARHDRSZ + contents.size(), kUninitialised, host);
  std::copy(contents.begin(), contents.end(), whole.data() + VARHDRSZ);
  auto* array = reinterpret_cast<ArrayType*>(whole.data());
  const size_t width = element_width(ARR_ELEMTYPE(array));

  // NULL elements take no room in the data.
  const auto* next = reinterpret_cast<const uint8_t*>(ARR_DATA_PTR(array));
  const uint8_t* end = whole.data() + whole.size();
  const size_t most = next < end ? (end - next) / (width > 0 ? width : VARHDRSZ) : 0;
  Vector<std::array<uint8_t, 8>> integers(width > 0 ? most : 0, host);
  Vector<Bytes> elements(host);
  elements.reserve(most);
  while (next < end) {
    if (width > 0) {
      elements.push_back(integer_element(integer_at(next, width), integers[elements.size()]));
      next += width;
    } else {
      elements.emplace_back(reinterpret_cast<const uint8_t*>(VARDATA_ANY(next)),
                            VARSIZE_ANY_EXHDR(next));
      next += INTALIGN(VARSIZE_ANY(next));
    }
  }
  return set_key(span_of(elements), host);
}

Bytes stored_array_key(Datum value) {
  ContextHost host;
  const ByteVector key = array_key(value, host);
  return copy_to_context(span_of(key));
}

Owned<OperatorClass> open_set_class(Relation index, int column, Host& host) {
  const Oid type = TupleDescAttr(RelationGetDescr(index), column)->atttypid;
  element_width(call_server([&] { return get_base_element_type(type); }));
  return make_plain_class(host, stored_array_key, SetMetric(), SignatureFamily::for_sets());
}

}  // namespace

METRICDB_FUNCTION(metricdb_array_jaccard) {
  ContextHost host;
  const ByteVector a = array_key(PG_GETARG_DATUM(0), host);
  const ByteVector b = array_key(PG_GETARG_DATUM(1), host);
  PG_RETURN_FLOAT8(SetMetric().probe(span_of(a), host)->distance(span_of(b), kInfinity));
}

METRICDB_OPERATOR_CLASS(metricdb_array_jaccard_class, kSignatureTraits, open_set_class)

}  // namespace metricdb::pg
