// A table row's address: PostgreSQL's tuple identifier (block and offset) packed into 48 bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace metricdb {

using RowId = uint64_t;
inline constexpr size_t kRowIdBytes = 6;

}  // namespace metricdb
