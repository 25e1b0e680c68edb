// Pivots and centres are copies of rows' keys. VACUUM drops a copy once no row has that key, so
// that a deleted value is never passed to the distance function again. None of this calls the
// function.
#pragma once

#include "tree/change/vacuum.h"

namespace metricdb {

// An entry that loses its centre gets a new one when an insert next rewrites its child. If many
// pivots are lost, the next insert trains a new model.
void drop_deleted_keys(const Index& index, VacuumHooks& hooks);

// A model never changes, so pivots are dropped by storing a copy without them, and making the
// entries name the copy. This does the second step, if it is due.
void finish_model_replacement(const Index& index, Writer& writer);

}  // namespace metricdb
