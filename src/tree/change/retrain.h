// An index trains itself as it fills, and again when it outgrows what it learned. A new model
// applies to new regions at once. The others migrate, one with each insert.
#pragma once

#include "storage/writer.h"
#include "tree/page/index.h"

namespace metricdb {

bool is_training_due(const Meta& meta, uint64_t rows);

// Trains on a sample of the index's own keys, unless someone else is doing so. The caller must not
// be the writer: inserts go on meanwhile.
void retrain(const Index& index, uint64_t rows);

// Gives one region the current model, or ends the migration if all have it. After interrupted
// attempts it often does nothing, depending on `random`.
void advance_migration(const Index& index, Writer& writer, uint64_t random);

}  // namespace metricdb
