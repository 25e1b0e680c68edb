// metric_hash64(): 64-bit hashes as other programs print them.
#include <charconv>
#include <string_view>

#include "pg/ops/value_bytes.h"

extern "C" {
#include <utils/builtins.h>
}

namespace metricdb::pg {
namespace {

template <class Integer>
bool parse(std::string_view digits, int base, Integer& value) {
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  return error == std::errc() && stop == end;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace

METRICDB_FUNCTION(metricdb_hash64_text) {
  const Bytes text = varlena_contents(PG_GETARG_DATUM(0));
  std::string_view digits = trim({reinterpret_cast<const char*>(text.data()), text.size()});
  if (digits.starts_with("0x") || digits.starts_with("0X") || digits.starts_with("\\x"))
    digits.remove_prefix(2);
  uint64 hash = 0;
  if (digits.size() > 16 || !parse(digits, 16, hash)) {
    throw Error(
        ErrorKind::kInvalidValue, "a 64-bit hash in text must be 1 to 16 hexadecimal digits", {},
        "Cast a decimal hash to numeric. Store a longer hash as bytea, with decode(hash, 'hex').");
  }
  PG_RETURN_INT64(static_cast<int64>(hash));
}

METRICDB_FUNCTION(metricdb_hash64_numeric) {
  const std::string_view digits = call_server([&] {
    return DatumGetCString(DirectFunctionCall1(
        numeric_out, DirectFunctionCall1(numeric_trim_scale, PG_GETARG_DATUM(0))));
  });
  int64 hash = 0;
  if (parse(digits, 10, hash)) PG_RETURN_INT64(hash);
  uint64 unsigned_hash = 0;
  if (parse(digits, 10, unsigned_hash)) PG_RETURN_INT64(static_cast<int64>(unsigned_hash));
  throw Error(ErrorKind::kInvalidValue,
              "a 64-bit hash must be a whole number from -2^63 to 2^64 - 1");
}

}  // namespace metricdb::pg
