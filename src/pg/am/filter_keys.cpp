#include "pg/am/filter_keys.h"

#include "pg/am/tags.h"
#include "pg/bridge/errors.h"

extern "C" {
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace metricdb::pg {
namespace {

// The sorted tags of `= value` or `= ANY (values)`, in the current context. May raise an error.
std::span<const Tag> tags_of(const ScanKeyData& key, Oid type) {
  Datum only = key.sk_argument;
  Datum* values = &only;
  bool only_is_null = false;
  bool* is_null = &only_is_null;
  int count = 1;
  if ((key.sk_flags & SK_SEARCHARRAY) != 0) {
    ArrayType* array = DatumGetArrayTypeP(key.sk_argument);
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
    deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &values, &is_null,
                      &count);
  }
  auto* tags = static_cast<Tag*>(palloc(count * sizeof(Tag)));
  Tag* end = tags;
  for (int at = 0; at < count; ++at) {
    if (!is_null[at]) *end++ = tag_of(values[at], type);
  }
  std::sort(tags, end);
  return {tags, end};
}

}  // namespace

FilterKeys::FilterKeys(Relation index, std::span<const ScanKeyData> keys, Host& host)
    : filters_(host) {
  for (const ScanKeyData& key : keys) {
    if (key.sk_attno == IndexRelationGetNumberOfKeyAttributes(index)) continue;
    if ((key.sk_flags & SK_ISNULL) != 0) {
      match_nothing_ = true;
      return;
    }
    const size_t column = key.sk_attno - 1;
    const Oid type = OidIsValid(key.sk_subtype) ? key.sk_subtype : index->rd_opcintype[column];
    filters_.push_back({column, call_server([&] { return tags_of(key, type); })});
  }
}

}  // namespace metricdb::pg
