// The index options and the settings.
#pragma once

#include "sketch/sketch.h"

// The core's headers come first.
#include "pg/bridge/server.h"

extern "C" {
#include <utils/rel.h>
}

namespace metricdb::pg {

// Called once, when the library is loaded.
void define_options();

// The access method's amoptions.
bytea* parse_options(Datum options, bool validate);

// metricdb.recall
double wanted_recall();

SketchOptions options_of(Relation index);

// Called by a build, which ignores options that the operator class does not take.
void warn_of_unused_options(Relation index);

}  // namespace metricdb::pg
