// Two sketches of one key, whose bound is the greater of theirs.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// `first` clusters the rows and gives the boxes. `second` has one level, which is read last.
// `name` is a literal.
Owned<Sketch> layer_sketches(const char* name, Owned<Sketch> first, Owned<Sketch> second,
                             Host& host);

}  // namespace metricdb
