// The tags of filter columns' values. Integers keep their order, so that neighbouring tenants share
// regions. Text and uuid are hashed, and the executor rechecks every match.
#pragma once

#include "tree/page/index.h"

// The core's headers come first.
#include "pg/bridge/server.h"

namespace metricdb::pg {

inline constexpr Tag kNullTag = UINT64_MAX;

bool has_tags(Oid type);

// `type` is the operator class's or the operator's, for which has_tags(). May raise a server error.
Tag tag_of(Datum value, Oid type);

// The value of any integer type.
int64 integer_of(Datum value, Oid type);

}  // namespace metricdb::pg
