#include "pg/am/tags.h"

extern "C" {
#include <catalog/pg_type.h>
#include <common/hashfn.h>
#include <utils/builtins.h>
#include <utils/uuid.h>
}

namespace metricdb::pg {
namespace {

// The server's own hash indexes store this function's results too, so it will not change.
Tag hash_of(const void* bytes, size_t size) {
  return hash_bytes_extended(static_cast<const unsigned char*>(bytes), static_cast<int>(size), 0);
}

}  // namespace

bool has_tags(Oid type) {
  constexpr std::array<Oid, 8> kTypes{INT2OID,    INT4OID, INT8OID, BOOLOID,
                                      ANYENUMOID, UUIDOID, TEXTOID, BPCHAROID};
  return std::ranges::count(kTypes, type) > 0;
}

int64 integer_of(Datum value, Oid type) {
  if (type == INT2OID) return DatumGetInt16(value);
  return type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
}

Tag tag_of(Datum value, Oid type) {
  switch (type) {
    case BOOLOID:
      return DatumGetBool(value) ? 1 : 0;
    case ANYENUMOID:
      // pg_upgrade preserves the OIDs of enum labels.
      return DatumGetObjectId(value);
    case UUIDOID:
      return hash_of(DatumGetUUIDP(value)->data, UUID_LEN);
    case TEXTOID:
    case BPCHAROID: {
      text* string = DatumGetTextPP(value);
      char* bytes = VARDATA_ANY(string);
      const int size = VARSIZE_ANY_EXHDR(string);
      // char(n) ignores trailing spaces.
      return hash_of(bytes, type == BPCHAROID ? bpchartruelen(bytes, size) : size);
    }
    default:
      return static_cast<Tag>(integer_of(value, type)) ^ Tag { 1 } << 63;
  }
}

}  // namespace metricdb::pg
