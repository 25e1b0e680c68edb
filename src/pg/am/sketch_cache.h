// The connection's opened models.
#pragma once

#include "tree/page/index.h"

namespace metricdb::pg {

SketchCache& connection_sketches();

}  // namespace metricdb::pg
