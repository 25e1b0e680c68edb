// Combines two sketches of the same keys. A code is their codes concatenated, and a row's bound is
// the greater of their bounds.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// `first` supplies the positions and the boxes. `second` must have one level, which is read last.
// `name` is for SketchSummary, and must outlive the result.
Owned<Sketch> combine_sketches(const char* name, Owned<Sketch> first, Owned<Sketch> second,
                               Host& host);

}  // namespace metricdb
