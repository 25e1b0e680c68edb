// Improves a division of points into parts by k-means, with a limit on their weight.
//
// Cuts separate many points from their nearest centre. Moving them back halves the number of
// regions in which a query's neighbours lie.
#pragma once

#include "tree/cluster/partition.h"

namespace metricdb {

// Reorders the points of `parts`, which lie end to end, and moves their borders. A part that gains
// points weighs at most `heaviest`. A part may end up empty.
void refine_by_k_means(std::span<std::span<Point>> parts, double heaviest, Host& host);

}  // namespace metricdb
