// A table row's address: 48 bits, which the server makes of a block and an offset.
#pragma once

#include <cstddef>
#include <cstdint>

namespace metricdb {

using RowId = uint64_t;
inline constexpr size_t kRowIdBytes = 6;

}  // namespace metricdb
