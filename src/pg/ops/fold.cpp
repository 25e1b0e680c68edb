// metric_fold(), in any server encoding.
#include "metric/fold.h"

#include "pg/ops/value_bytes.h"

extern "C" {
#include <catalog/namespace.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
}

namespace metricdb::pg {
namespace {

// Appends the conversion of `text`, or returns false if the other encoding cannot spell it.
bool convert(Bytes text, int from, int to, ByteVector& converted) {
  const size_t start = converted.size();
  const size_t room = text.size() * MAX_CONVERSION_GROWTH + 1;
  converted.resize(start + room);
  uint8_t* end = converted.data() + start;
  const bool whole = text.empty() || call_server([&] {
                       const Oid conversion = FindDefaultConversionProc(from, to);
                       const auto bytes = static_cast<int>(text.size());
                       return OidIsValid(conversion) &&
                              pg_do_encoding_conversion_buf(
                                  conversion, from, to, const_cast<uint8_t*>(text.data()), bytes,
                                  end, static_cast<int>(room), true) == bytes;
                     });
  converted.resize(start + (whole ? strlen(reinterpret_cast<char*>(end)) : 0));
  return whole;
}

// A character whose folded form the encoding lacks stays as it is.
ByteVector fold_each_character(Bytes text, Host& host) {
  const int encoding = GetDatabaseEncoding();
  ByteVector folded(host);
  while (!text.empty()) {
    const size_t bytes = pg_encoding_mblen(encoding, reinterpret_cast<const char*>(text.data()));
    const Bytes character = text.first(std::min(bytes, text.size()));
    text = text.subspan(character.size());
    if (!IS_HIGHBIT_SET(character[0])) {
      folded.push_back(pg_ascii_tolower(character[0]));
      continue;
    }
    host.check_cancel();
    ByteVector unicode(host);
    if (convert(character, encoding, PG_UTF8, unicode)) {
      unicode = fold_text(span_of(unicode), host);
      if (convert(span_of(unicode), PG_UTF8, encoding, folded)) continue;
    }
    append(folded, character);
  }
  return folded;
}

}  // namespace

METRICDB_FUNCTION(metricdb_fold) {
  const Bytes text = varlena_contents(PG_GETARG_DATUM(0));
  ContextHost host;
  const bool ascii = std::ranges::none_of(text, [](uint8_t byte) { return IS_HIGHBIT_SET(byte); });
  const ByteVector folded = !ascii && GetDatabaseEncoding() == PG_UTF8
                                ? fold_text(text, host)
                                : fold_each_character(text, host);
  return PointerGetDatum(call_server([&] {
    const char* start = folded.empty() ? "" : reinterpret_cast<const char*>(folded.data());
    return cstring_to_text_with_len(start, static_cast<int>(folded.size()));
  }));
}

}  // namespace metricdb::pg
