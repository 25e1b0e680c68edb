// Turns scan keys on filter columns into conditions on tags. Everything here may raise a server
// error.
//
// The conditions keep every row that passes the keys, and perhaps others, so the caller rechecks.
#pragma once

#include "tree/search/tag_filter.h"

// The core's headers come first.
#include "pg/am/tags.h"

extern "C" {
#include <access/skey.h>
}

namespace metricdb::pg {

// What a key asks of the column. With SK_SEARCHARRAY, a comparison has to hold for any element of
// the argument. IS [NOT] NULL has no strategy, but the flags that a B-tree's keys have.
//
// Operator classes list only kEqualStrategy. The planner finds the others in the column type's
// B-tree family, so they need no catalog entries.
enum FilterStrategy : uint16 {
  kLessStrategy = 11,
  kLessOrEqualStrategy,
  kGreaterOrEqualStrategy,
  kGreaterStrategy,
  kContainsStrategy,  // array @> argument
  kOverlapsStrategy,  // array && argument
  kHasLabelStrategy,  // argument = ANY (array)
};

// How well tags can decide a condition.
enum class Precision {
  kNone,
  kLossy,
  kExact,  // but for colliding 64-bit hashes, and kSharedTag
};

// For a comparison with a value of `type` in `collation`. For arrays, `type` is the elements'.
Precision precision_of(const FilterColumn& column, uint16 strategy, Oid type, Oid collation);

// The conditions for the keys on filter columns, allocated in the current memory context. Other
// keys, and those that tags cannot decide, are passed over.
std::span<const TagFilter> filters_of(const FilterColumns& columns,
                                      std::span<const ScanKeyData> keys);

}  // namespace metricdb::pg
