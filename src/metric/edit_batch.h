// Edit distances from one pattern to several texts at once, a text to each vector lane.
#pragma once

#include "metric/edit_kernels.h"

namespace metricdb {

inline constexpr int kMaxBatchRows = 16 * kWordRows;

// Each distance is as edit_kernels.h says for a budget. There are at most kMaxBatchKeys texts, and
// 1 to kMaxBatchRows rows.
void distances_batch(Edits edits, Pattern pattern, std::span<const std::span<const uint8_t>> texts,
                     int budget, int* distances);
void distances_batch(Edits edits, Pattern pattern, std::span<const std::span<const uint32_t>> texts,
                     int budget, int* distances);

}  // namespace metricdb
