// The sketch that knows nothing: no codes, and no bounds. It serves an index until its first
// training, and rows with a NULL key.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

const Sketch& blind_sketch();

}  // namespace metricdb
