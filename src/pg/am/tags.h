// Turns the values of filter columns into tags. Everything here may raise a server error.
//
// Equal values always have equal tags. Where a type's order can be kept in 64 bits, a smaller value
// never has a greater tag. docs/format.md lists the mappings, which are part of the format.
#pragma once

#include "tree/page/tags.h"

// The core's headers come first.
#include "pg/bridge/server.h"

extern "C" {
#include <utils/array.h>
#include <utils/rel.h>
#include <utils/typcache.h>
}

namespace metricdb::pg {

// The strategy number of `=` in operator classes and scan keys. 2 and 3 are taken by the
// operators of sql/10_retired.sql.
inline constexpr uint16 kEqualStrategy = 1;

inline constexpr Tag kNullTag = UINT64_MAX;
inline constexpr Tag kGreatestTag = kNullTag - 1;
// To make room for NULL, the two values below a 64-bit type's greatest share this tag. So do dates
// that are later than any timestamp.
inline constexpr Tag kSharedTag = kGreatestTag - 1;

// Flipping it turns the order of signed numbers into that of tags.
inline constexpr Tag kSignBit = Tag{1} << 63;

// The tag of an array has one of these bits, and a few more for each label.
inline constexpr Tag kNullArrayBit = Tag{1} << 63;
inline constexpr Tag kArrayBit = Tag{1} << 62;

// How a type's values become tags. Types that one B-tree family compares with each other, such as
// date and timestamp, have tags on the same scale.
enum class Mapping : uint8_t {
  kNone,      // they cannot
  kExact,     // in order, and unequal values have unequal tags, but for kSharedTag
  kRounded,   // in order, but close values may share a tag
  kEnum,      // the label's OID, which says nothing of its order
  kBytes,     // a hash of bytes that are equal just if the values are
  kTypeHash,  // the type's own hash function
};

// A column as a filter, or else why it cannot be one.
class FilterColumn {
 public:
  FilterColumn() = default;
  FilterColumn(Oid column_type, Oid collation);

  // A sentence, or null if the column can be a filter. Only then may the rest be used.
  const char* fault() const;

  bool is_array() const { return is_array_; }
  // These describe an array's elements. The type is the one that its B-tree class is declared for.
  TypeCacheEntry* type_cache() const { return type_; }
  Oid type() const { return type_->btree_opintype; }
  Mapping mapping() const { return mapping_; }
  Oid collation() const { return collation_; }

  // Whether the values are hashed but sort as their bytes do, so that prefix_tag() keeps their
  // order.
  bool has_prefix_tag() const { return has_prefix_tag_; }

  // The tag of a row's value, which is not NULL.
  Tag row_tag(Datum value) const;
  Tag null_tag() const { return is_array_ ? kNullArrayBit : kNullTag; }

  // The tag of one value or element. `type` is type(), or another with the same scale.
  Tag tag(Datum value, Oid type) const;

 private:
  TypeCacheEntry* type_ = nullptr;
  Oid collation_ = InvalidOid;
  Mapping mapping_ = Mapping::kNone;
  bool is_array_ = false;
  bool has_prefix_tag_ = false;
};

// The first eight bytes of a kBytes value, as a number.
Tag prefix_tag(Datum value, Oid type);

// The bits that stand for a label with this tag.
Tag label_bits(Tag tag);

// Whether text sorts by its bytes in this collation.
bool sorts_by_bytes(Oid collation);

// The filter columns of an index. A row has a tag for each, and then their prefix tags.
class FilterColumns {
 public:
  FilterColumns() = default;
  explicit FilterColumns(Relation index);

  size_t size() const { return size_; }
  const FilterColumn& operator[](size_t column) const { return columns_[column]; }
  // Where a column's prefix tag is among the tags.
  size_t prefix_position(size_t column) const { return prefix_positions_[column]; }

  size_t tag_count() const { return tag_count_; }
  const TagKinds& tag_kinds() const { return kinds_; }

  void make_tags(const Datum* values, const bool* is_null, std::array<Tag, kMaxTags>& tags) const;

 private:
  std::array<FilterColumn, kMaxFilterColumns> columns_;
  std::array<size_t, kMaxFilterColumns> prefix_positions_{};
  TagKinds kinds_{};
  size_t size_ = 0;
  size_t tag_count_ = 0;
};

// Calls visit(element) for those of an array's elements that are not NULL.
template <class Visit>
void for_each_element(Datum array, Visit visit) {
  ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr);
  Datum element = 0;
  for (bool is_null = false; array_iterate(elements, &element, &is_null);) {
    if (!is_null) visit(element);
  }
  array_free_iterator(elements);
}

}  // namespace metricdb::pg
