// Improves a division of points into parts by k-means, with a limit on their weight.
//
// Recursive cuts leave many points in another part than that of their nearest centre. Moving them
// there halved the number of regions in which a query's neighbours lie.
#pragma once

#include "tree/cluster/partition.h"

namespace metricdb {

// Reorders the points of `parts`, which lie end to end, and moves their borders. A part that gains
// points weighs at most `max_weight`. A part may end up empty.
void refine_by_k_means(std::span<std::span<Point>> parts, double max_weight, Host& host);

}  // namespace metricdb
