// Whether an index can be relied on, and what happens if it cannot.
//
// An index is distrusted if another release wrote it in a form that this one does not read, if its
// distance is a user's function that has changed, or if it has missed a write for either reason.
// Queries then do without it. Writes skip it and leave a mark in the metapage, which only REINDEX
// removes. The first time, the connection gets a warning that names the cure.
//
// All these functions may raise server errors. The caller holds a lock on the index.
#pragma once

#include "pg/bridge/server.h"

extern "C" {
#include <access/genam.h>
#include <utils/rel.h>
}

namespace metricdb::pg {

// The version of the models that this release trains for the index's class.
uint32_t model_version_of(Relation index);

// The index's distance function, or InvalidOid if its class is built in.
Oid user_function_of(Relation index);

// False if the index is known to be distrusted. It calls no user's function, so it suits queries
// that may have no use for the distance.
bool may_plan(Relation index);

// Whether a search by distance gives the right rows. Ask after the search's snapshot is taken. It
// reads the metapage, and tests a user's function again whenever any function has been altered.
bool may_search(Relation index);

// For callers that cannot do without the index: raises an error if it is distrusted. The distance
// function is tested only if `uses_distance`.
void require_trust(Relation index, bool uses_distance);

// Call before inserting a row. If it returns false, the row must be left out.
bool begin_insert(Relation index);
// Call afterwards if the distance is a user's function, which may have been replaced meanwhile.
void end_insert(Relation index);

// If it returns false, VACUUM must leave the index alone. It calls no user's function.
bool begin_vacuum(Relation index);

// Whether this release can read the index's pages, trusted or not. If the index is known to be
// distrusted, a notice says why.
bool may_describe(Relation index);

// For a rebuild that has to succeed though the distance function is unusable: marks the new, empty
// index as lacking rows, and warns.
void leave_unbuilt(Relation index);

}  // namespace metricdb::pg
