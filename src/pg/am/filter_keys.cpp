#include "pg/am/filter_keys.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_enum.h>
#include <catalog/pg_type.h>
#include <pgtime.h>
#include <utils/catcache.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/timestamp.h>
}

namespace metricdb::pg {
namespace {

constexpr TagRange kAllValues{0, kGreatestTag};

template <class T>
T* allocate(size_t count) {
  return static_cast<T*>(palloc_extended(count * sizeof(T), MCXT_ALLOC_HUGE));
}

template <class T>
std::span<const T> only(T item) {
  return {&(*allocate<T>(1) = item), 1};
}

size_t element_count(Datum array) {
  const ArrayType* whole = DatumGetArrayTypeP(array);
  return ArrayGetNItems(ARR_NDIM(whole), ARR_DIMS(whole));
}

bool is_ordering(uint16 strategy) {
  return strategy >= kLessStrategy && strategy <= kGreaterStrategy;
}
bool wants_less(uint16 strategy) {
  return strategy == kLessStrategy || strategy == kLessOrEqualStrategy;
}
bool is_strict(uint16 strategy) {
  return strategy == kLessStrategy || strategy == kGreaterStrategy;
}

// One type stands for all whose tags are on the same scale.
Oid scale_of(Oid type) {
  if (type == INT2OID || type == INT4OID) return INT8OID;
  if (type == FLOAT4OID) return FLOAT8OID;
  if (type == DATEOID || type == TIMESTAMPTZOID) return TIMESTAMPOID;
  return type == NAMEOID ? TEXTOID : type;
}

// Comparing a timestamptz with a date or a timestamp depends on the TimeZone setting.
bool crosses_time_zone(const FilterColumn& column, Oid type) {
  return (column.type() == TIMESTAMPTZOID) != (type == TIMESTAMPTZOID);
}

// The tags that the counterpart of an instant or a local time may have. Near a change of the clocks
// the conversion does not keep the order, so this allows for every offset that is in force nearby.
TagRange across_time_zone(Tag tag, bool to_local) {
  // No zone that the server accepts is eight days from UTC.
  constexpr int64 kNearbySeconds = 16 * int64{SECS_PER_DAY};
  constexpr int64 kNearby = kNearbySeconds * USECS_PER_SEC;
  if (tag == 0 || tag == kGreatestTag) return {tag, tag};  // infinite
  const auto time = static_cast<Timestamp>(tag ^ kSignBit);
  if (time < MIN_TIMESTAMP + kNearby) return {1, tag + kNearby};
  if (time > END_TIMESTAMP - kNearby) return {tag - kNearby, kGreatestTag};

  TagRange tags{kGreatestTag, 0};
  const pg_time_t middle = timestamptz_to_time_t(time);
  for (pg_time_t from = middle - kNearbySeconds; from <= middle + kNearbySeconds;) {
    long offset = 0;       // NOLINT(google-runtime-int): the server's type
    long next_offset = 0;  // NOLINT(google-runtime-int)
    int is_summer = 0;
    pg_time_t change = 0;
    const int changes = pg_next_dst_boundary(&from, &offset, &is_summer, &change, &next_offset,
                                             &is_summer, session_timezone);
    if (changes < 0) return kAllValues;
    const Tag converted = tag + (to_local ? offset : -offset) * USECS_PER_SEC;
    tags = tags.with({converted, converted}, TagKind::kRange);
    if (changes == 0) break;
    from = std::max(change, from + 1);
  }
  return tags;
}

// Sorts ranges, and joins those that overlap.
std::span<const TagRange> in_order(TagRange* ranges, size_t count) {
  std::ranges::sort(ranges, ranges + count, {}, &TagRange::low);
  size_t kept = 0;
  for (const TagRange range : std::span(ranges, count)) {
    if (kept > 0 && range.low <= ranges[kept - 1].high) {
      ranges[kept - 1].high = std::max(ranges[kept - 1].high, range.high);
    } else {
      ranges[kept++] = range;
    }
  }
  return {ranges, kept};
}

// One key that compares a column with a value, or with each element of an array.
class Comparison {
 public:
  Comparison(const FilterColumn& column, const ScanKeyData& key, Oid type)
      : column_(column), key_(key), type_(type) {}

  bool uses_prefix_tag() const { return is_ordering(key_.sk_strategy) && column_.has_prefix_tag(); }

  std::span<const TagRange> ranges() const {
    if (is_ordering(key_.sk_strategy) && column_.mapping() == Mapping::kEnum) return enum_ranges();
    auto* ranges = allocate<TagRange>(has_list() ? element_count(key_.sk_argument) : 1);
    size_t count = 0;
    for_each_value([&](Datum value) {
      const TagRange range = range_for(value);
      if (range.low <= range.high) ranges[count++] = range;
    });
    return in_order(ranges, count);
  }

 private:
  bool has_list() const { return (key_.sk_flags & SK_SEARCHARRAY) != 0; }

  template <class Visit>
  void for_each_value(Visit visit) const {
    has_list() ? for_each_element(key_.sk_argument, visit) : visit(key_.sk_argument);
  }

  // Empty if `low` is above `high`.
  TagRange range_for(Datum value) const {
    const Tag tag = uses_prefix_tag() ? prefix_tag(value, type_) : column_.tag(value, type_);
    const TagRange equal = crosses_time_zone(column_, type_)
                               ? across_time_zone(tag, type_ == TIMESTAMPTZOID)
                               : TagRange{tag, tag};
    if (!is_ordering(key_.sk_strategy)) return equal;
    const bool leaves_out_tag = is_strict(key_.sk_strategy) &&
                                column_.mapping() == Mapping::kExact && equal.low == equal.high &&
                                tag != kSharedTag;
    if (!wants_less(key_.sk_strategy)) return {equal.low + Tag{leaves_out_tag}, kGreatestTag};
    if (leaves_out_tag && equal.high == 0) return {1, 0};
    return {0, equal.high - Tag{leaves_out_tag}};
  }

  bool label_passes(Oid label) const {
    bool passes = false;
    for_each_value([&](Datum value) {
      const int order =
          compare_values_of_enum(column_.type_cache(), label, DatumGetObjectId(value));
      passes = passes || (order == 0 ? !is_strict(key_.sk_strategy)
                                     : (order < 0) == wants_less(key_.sk_strategy));
    });
    return passes;
  }

  // Every OID but those of the labels that fail. Listing the labels that pass would lose the rows
  // of one that is newer than this connection's catalog cache.
  std::span<const TagRange> enum_ranges() const {
    CatCList* labels =
        SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(column_.type_cache()->type_id));
    Tag* const failing = allocate<Tag>(labels->n_members);
    size_t failures = 0;
    for (int at = 0; at < labels->n_members; ++at) {
      const Oid label = reinterpret_cast<Form_pg_enum>(GETSTRUCT(&labels->members[at]->tuple))->oid;
      if (!label_passes(label)) failing[failures++] = label;
    }
    ReleaseSysCacheList(labels);
    std::sort(failing, failing + failures);

    auto* ranges = allocate<TagRange>(failures + 1);
    size_t count = 0;
    Tag next = 0;
    for (const Tag label : std::span(failing, failures)) {
      if (next < label) ranges[count++] = {next, label - 1};
      next = label + 1;
    }
    ranges[count++] = {next, kGreatestTag};
    return {ranges, count};
  }

  const FilterColumn& column_;
  const ScanKeyData& key_;
  Oid type_;
};

std::span<const Tag> label_sets(const FilterColumn& column, const ScanKeyData& key, Oid type) {
  const auto bits_of = [&](Datum label) { return label_bits(column.tag(label, type)); };
  if (key.sk_strategy == kHasLabelStrategy) return only(bits_of(key.sk_argument));
  if (key.sk_strategy == kContainsStrategy &&
      array_contains_nulls(DatumGetArrayTypeP(key.sk_argument))) {
    return {};  // no array contains NULL
  }
  // An array that equals the argument has all its labels too.
  if (key.sk_strategy != kOverlapsStrategy) return only(column.row_tag(key.sk_argument));
  Tag* const sets = allocate<Tag>(element_count(key.sk_argument));
  size_t count = 0;
  for_each_element(key.sk_argument, [&](Datum label) { sets[count++] = bits_of(label); });
  return {sets, count};
}

TagFilter null_test(const FilterColumn& column, size_t position, bool wants_null) {
  if (column.is_array()) {
    return {.column = position, .label_sets = only(wants_null ? kNullArrayBit : kArrayBit)};
  }
  return {.column = position,
          .ranges = only(wants_null ? TagRange{kNullTag, kNullTag} : kAllValues)};
}

std::optional<TagFilter> filter_of(const FilterColumns& columns, const ScanKeyData& key) {
  const size_t position = key.sk_attno - 1;
  if (position >= columns.size()) return {};
  const FilterColumn& column = columns[position];
  if ((key.sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)) != 0) {
    return null_test(column, position, (key.sk_flags & SK_SEARCHNULL) != 0);
  }
  const Oid type = OidIsValid(key.sk_subtype) ? key.sk_subtype : column.type();
  if (precision_of(column, key.sk_strategy, type, key.sk_collation) == Precision::kNone) return {};
  if ((key.sk_flags & SK_ISNULL) != 0) return TagFilter{.column = position};
  if (column.is_array()) {
    return TagFilter{.column = position, .label_sets = label_sets(column, key, type)};
  }
  const Comparison comparison(column, key, type);
  return TagFilter{
      .column = comparison.uses_prefix_tag() ? columns.prefix_position(position) : position,
      .ranges = comparison.ranges()};
}

}  // namespace

Precision precision_of(const FilterColumn& column, uint16 strategy, Oid type, Oid collation) {
  using enum Precision;
  if (scale_of(type) != scale_of(column.type()) ||
      (OidIsValid(collation) && !get_collation_isdeterministic(collation))) {
    return kNone;
  }
  const bool crosses = crosses_time_zone(column, type);
  if (column.is_array()) return crosses || is_ordering(strategy) ? kNone : kLossy;
  if (strategy != kEqualStrategy && !is_ordering(strategy)) return kNone;
  if (crosses || column.mapping() == Mapping::kRounded) return kLossy;
  if (column.mapping() == Mapping::kTypeHash) return strategy == kEqualStrategy ? kLossy : kNone;
  if (strategy == kEqualStrategy || column.mapping() != Mapping::kBytes) return kExact;
  return column.has_prefix_tag() && (!OidIsValid(collation) || sorts_by_bytes(collation)) ? kLossy
                                                                                          : kNone;
}

std::span<const TagFilter> filters_of(const FilterColumns& columns,
                                      std::span<const ScanKeyData> keys) {
  auto* filters = allocate<TagFilter>(keys.size());
  size_t count = 0;
  for (const ScanKeyData& key : keys) {
    if (const std::optional<TagFilter> filter = filter_of(columns, key)) filters[count++] = *filter;
  }
  return {filters, count};
}

}  // namespace metricdb::pg
