#include <bit>
#include <cmath>

#include "base/bytes.h"

// The standard and the core's headers come first.
#include "pg/am/tags.h"

extern "C" {
#include <catalog/pg_type.h>
#include <common/hashfn.h>
#include <common/int.h>
#include <common/int128.h>
#include <port/pg_bswap.h>
#include <utils/builtins.h>
#include <utils/date.h>
#include <utils/lsyscache.h>
#include <utils/pg_locale.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
}

namespace metricdb::pg {
namespace {

// With three bits for each label, an array of five seems to have a given other label about once in
// a hundred times, and an array of ten once in twenty.
constexpr int kBitsPerLabel = 3;

Tag signed_tag(int64 number) { return static_cast<Tag>(number) ^ kSignBit; }

// As in the server's comparisons, -0 equals 0, and NaN is above infinity.
Tag float_tag(double number) {
  if (std::isnan(number)) return UINT64_MAX;
  const auto bits = std::bit_cast<Tag>(number == 0 ? 0.0 : number);
  return number < 0 ? ~bits : bits | kSignBit;
}

// The timestamp of its midnight.
Tag date_tag(DateADT date) {
  int64 time = 0;
  if (!pg_mul_s64_overflow(date, USECS_PER_DAY, &time)) return signed_tag(time);
  if (DATE_IS_NOEND(date)) return UINT64_MAX;
  return DATE_IS_NOBEGIN(date) ? 0 : kSharedTag;
}

// Intervals compare by their length, with 30 days to a month.
Tag interval_tag(const Interval& interval) {
  INT128 length = int64_to_int128(interval.time);
  int128_add_int64_mul_int64(&length, int64{interval.month} * DAYS_PER_MONTH + interval.day,
                             USECS_PER_DAY);
  if (int128_compare(length, int64_to_int128(INT64_MIN)) < 0) return 0;
  if (int128_compare(length, int64_to_int128(INT64_MAX)) > 0) return UINT64_MAX;
  return signed_tag(int128_to_int64(length));
}

// Leaves kNullTag free, and keeps the order.
Tag below_null(Tag tag) { return tag == UINT64_MAX ? kGreatestTag : std::min(tag, kSharedTag); }

Tag ordered_tag(Datum value, Oid type) {
  switch (type) {
    case BOOLOID:
      return DatumGetBool(value) ? 1 : 0;
    case CHAROID:
      return static_cast<uint8>(DatumGetChar(value));
    case OIDOID:
      return DatumGetObjectId(value);
    case PG_LSNOID:
    case XID8OID:
      return DatumGetUInt64(value);
    case INT2OID:
      return signed_tag(DatumGetInt16(value));
    case INT4OID:
      return signed_tag(DatumGetInt32(value));
    case FLOAT4OID:
      return float_tag(DatumGetFloat4(value));
    case FLOAT8OID:
      return float_tag(DatumGetFloat8(value));
    case NUMERICOID:
      return float_tag(DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value)));
    case DATEOID:
      return date_tag(DatumGetDateADT(value));
    case TIMETZOID:
      return signed_tag(DatumGetTimeTzADTP(value)->time +
                        DatumGetTimeTzADTP(value)->zone * USECS_PER_SEC);
    case INTERVALOID:
      return interval_tag(*DatumGetIntervalP(value));
    default:  // bigint, money, time and the timestamps
      return signed_tag(DatumGetInt64(value));
  }
}

// The bytes that a kBytes value is compared by.
Bytes compared_bytes(Datum value, Oid type) {
  if (type == UUIDOID) return {DatumGetUUIDP(value)->data, UUID_LEN};
  if (type == NAMEOID) {
    const char* name = NameStr(*DatumGetName(value));
    return {reinterpret_cast<const uint8_t*>(name), strlen(name)};
  }
  const varlena* whole = PG_DETOAST_DATUM_PACKED(value);
  auto* bytes = const_cast<char*>(VARDATA_ANY(whole));
  const int size = VARSIZE_ANY_EXHDR(whole);
  // char(n) ignores trailing spaces.
  return {reinterpret_cast<const uint8_t*>(bytes),
          static_cast<size_t>(type == BPCHAROID ? bpchartruelen(bytes, size) : size)};
}

// Rows are grouped by the types that tenants and categories have, which are those whose class has
// `=`. Naming range_filter_ops turns that off.
TagKind kind_of(Relation index, size_t position, const FilterColumn& column) {
  if (column.is_array()) return TagKind::kLabels;
  const Oid type = column.mapping() == Mapping::kEnum ? ANYENUMOID : index->rd_opcintype[position];
  const Oid equality =
      get_opfamily_member(index->rd_opfamily[position], type, type, kEqualStrategy);
  return OidIsValid(equality) ? TagKind::kGroup : TagKind::kRange;
}

Mapping mapping_of(Oid type) {
  switch (type) {
    case BOOLOID:
    case CHAROID:
    case OIDOID:
    case PG_LSNOID:
    case XID8OID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case MONEYOID:
    case FLOAT4OID:
    case FLOAT8OID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Mapping::kExact;
    case NUMERICOID:
    case TIMETZOID:
    case INTERVALOID:
      return Mapping::kRounded;
    case ANYENUMOID:
      return Mapping::kEnum;
    case TEXTOID:
    case NAMEOID:
    case BPCHAROID:
    case BYTEAOID:
    case UUIDOID:
    case BITOID:
    case VARBITOID:
      return Mapping::kBytes;
    default:
      return Mapping::kTypeHash;
  }
}

}  // namespace

bool sorts_by_bytes(Oid collation) {
  if (!OidIsValid(collation)) return false;
#if PG_VERSION_NUM >= 180000
  return pg_newlocale_from_collation(collation)->collate_is_c;
#else
  return lc_collate_is_c(collation);
#endif
}

FilterColumn::FilterColumn(Oid column_type, Oid collation) : collation_(collation) {
  const Oid element = get_base_element_type(column_type);
  is_array_ = OidIsValid(element);
  type_ = lookup_type_cache(getBaseType(is_array_ ? element : column_type),
                            TYPECACHE_BTREE_OPFAMILY | TYPECACHE_CMP_PROC);
  if (!OidIsValid(type_->cmp_proc)) return;
  mapping_ = mapping_of(type());
  has_prefix_tag_ = !is_array_ && mapping_ == Mapping::kBytes &&
                    (type() == UUIDOID || type() == BYTEAOID || sorts_by_bytes(collation));
}

const char* FilterColumn::fault() const {
  const char* name = format_type_be(type_->type_id);
  if (mapping_ == Mapping::kNone) {
    return psprintf("Type %s has no default B-tree operator class to compare its values.", name);
  }
  if (is_array_ && (type() == FLOAT4OID || type() == FLOAT8OID)) {
    return psprintf("An array of %s is a vector, not a set of labels.", name);
  }
  // ALTER TYPE ... ADD ATTRIBUTE changes the hash of every value, and rebuilds no index.
  if (type_->typtype == TYPTYPE_COMPOSITE) {
    return psprintf("Type %s is composite, so its fields could change under the index.", name);
  }
  if (mapping_ == Mapping::kTypeHash &&
      !OidIsValid(
          lookup_type_cache(type_->type_id, TYPECACHE_HASH_EXTENDED_PROC)->hash_extended_proc)) {
    return psprintf("Type %s has no hash function that agrees with its B-tree operator class.",
                    name);
  }
  if (OidIsValid(collation_) && !get_collation_isdeterministic(collation_)) {
    return "Its collation is nondeterministic, so equal values may have different bytes. An index "
           "with COLLATE \"C\" serves comparisons that name that collation.";
  }
  return nullptr;
}

Tag FilterColumn::tag(Datum value, Oid type) const {
  Tag tag = 0;
  if (mapping_ == Mapping::kEnum) {
    tag = DatumGetObjectId(value);  // pg_upgrade preserves it
  } else if (mapping_ == Mapping::kBytes) {
    // Hash indexes store the results of these two functions too, so they will not change.
    const Bytes bytes = compared_bytes(value, type);
    tag = hash_bytes_extended(bytes.data(), static_cast<int>(bytes.size()), 0);
  } else if (mapping_ == Mapping::kTypeHash || mapping_ == Mapping::kNone) {
    FmgrInfo& hash = lookup_type_cache(type_->type_id, TYPECACHE_HASH_EXTENDED_PROC_FINFO)
                         ->hash_extended_proc_finfo;
    // The index does not depend on these classes, so they can be dropped.
    if (mapping_ == Mapping::kNone || !OidIsValid(hash.fn_oid)) {
      ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
              errmsg("type %s of a filter column has lost its B-tree or hash operator class",
                     format_type_be(type_->type_id)),
              errhint("Create the class again, or drop the metric index."));
    }
    tag = DatumGetUInt64(FunctionCall2Coll(&hash, collation_, value, Int64GetDatum(0)));
  } else {
    tag = ordered_tag(value, type);
  }
  return below_null(tag);
}

Tag FilterColumn::row_tag(Datum value) const {
  if (!is_array_) return tag(value, type());
  Tag labels = kArrayBit;
  for_each_element(value, [&](Datum element) { labels |= label_bits(tag(element, type())); });
  return labels;
}

Tag prefix_tag(Datum value, Oid type) {
  const Bytes bytes = compared_bytes(value, type);
  Tag prefix = 0;
  std::memcpy(&prefix, bytes.data(), std::min(bytes.size(), sizeof prefix));
  return below_null(pg_ntoh64(prefix));
}

Tag label_bits(Tag tag) {
  constexpr int kChoices = std::countr_zero(kArrayBit);
  uint64 hash = hash_bytes_extended(bytes_of(&tag).data(), sizeof tag, 0);
  Tag bits = 0;
  for (int at = 0; at < kBitsPerLabel; ++at, hash /= kChoices) bits |= Tag{1} << hash % kChoices;
  return bits;
}

FilterColumns::FilterColumns(Relation index)
    : size_(IndexRelationGetNumberOfKeyAttributes(index) - 1), tag_count_(size_) {
  if (size_ > kMaxFilterColumns) {
    ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
            errmsg("a metric index can have at most %zu filter columns", kMaxFilterColumns));
  }
  for (size_t at = 0; at < size_; ++at) {
    columns_[at] = {TupleDescAttr(RelationGetDescr(index), static_cast<int>(at))->atttypid,
                    index->rd_indcollation[at]};
    kinds_[at] = kind_of(index, at, columns_[at]);
    if (!columns_[at].has_prefix_tag()) continue;
    prefix_positions_[at] = tag_count_;
    kinds_[tag_count_++] = TagKind::kRange;
  }
}

void FilterColumns::make_tags(const Datum* values, const bool* is_null,
                              std::array<Tag, kMaxTags>& tags) const {
  for (size_t at = 0; at < size_; ++at) {
    const FilterColumn& column = columns_[at];
    tags[at] = is_null[at] ? column.null_tag() : column.row_tag(values[at]);
    if (column.has_prefix_tag()) {
      tags[prefix_positions_[at]] = is_null[at] ? kNullTag : prefix_tag(values[at], column.type());
    }
  }
}

}  // namespace metricdb::pg
