// SQL values as bytes. Call these inside call_core().
#pragma once

#include "base/limits.h"
#include "pg/bridge/memory.h"

extern "C" {
#include <access/detoast.h>
}

namespace metricdb::pg {

// What follows a varlena's header. A value that is too large is refused before it is fetched.
inline Bytes varlena_contents(Datum datum) {
  auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
  const bool toasted = VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value);
  const size_t bytes = toasted ? call_server([&] { return toast_raw_datum_size(datum); }) - VARHDRSZ
                               : VARSIZE_ANY_EXHDR(value);
  if (bytes > kMaxKeyBytes) {
    throw Error(ErrorKind::kLimitExceeded,
                "value of " + std::to_string(bytes) + " bytes exceeds the limit of 1 MB");
  }
  if (toasted) value = call_server([&] { return pg_detoast_datum_packed(value); });
  return {reinterpret_cast<const uint8_t*>(VARDATA_ANY(value)), VARSIZE_ANY_EXHDR(value)};
}

// A copy in the current memory context.
inline Bytes copy_to_context(Bytes bytes) {
  auto* copy = static_cast<uint8_t*>(ContextHost().allocate(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), copy);
  return {copy, bytes.size()};
}

}  // namespace metricdb::pg
