// The sketch with empty codes, whose bounds are all minus infinity, so that it rules out nothing.
// An index uses it until its first training, and always for rows whose key is NULL.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

const Sketch& trivial_sketch();

}  // namespace metricdb
