// The connection's opened models.
#pragma once

#include "tree/index.h"

namespace metricdb::pg {

SketchCache& connection_sketches();

}  // namespace metricdb::pg
