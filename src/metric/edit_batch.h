// Edit distances from one pattern to several texts at once, with one text in each SIMD lane.
#pragma once

#include "metric/edit_kernels.h"

namespace metricdb {

inline constexpr int kMaxBatchPatternRows = 16 * kWordRows;

// Writes each text's distance, or budget + 1 if it exceeds `budget`. Requires at most kMaxBatchKeys
// texts, and a pattern of 1 to kMaxBatchPatternRows symbols.
void batch_distances(Edits edits, Pattern pattern, std::span<const std::span<const uint8_t>> texts,
                     int budget, int* distances);
void batch_distances(Edits edits, Pattern pattern, std::span<const std::span<const uint32_t>> texts,
                     int budget, int* distances);

}  // namespace metricdb
