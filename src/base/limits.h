// The limits that the manual states.
#pragma once

#include <cstddef>

namespace metricdb {

inline constexpr size_t kMaxKeyBytes = size_t{1} << 20;
inline constexpr size_t kMaxDimensions = 16000;
inline constexpr size_t kMaxFilterColumns = 8;
// A filter column gives each row one tag or two; see tree/page/tags.h.
inline constexpr size_t kMaxTags = 2 * kMaxFilterColumns;

}  // namespace metricdb
