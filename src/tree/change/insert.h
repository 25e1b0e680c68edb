#pragma once

#include "tree/change/dead_tree.h"

namespace metricdb {

// Adds a row. It then trains a new model if that is due, or migrates one region to the current one.
// `table` is asked only if the key differs in shape from the others.
void insert_row(const Index& index, const NewRow& row, TableRows& table);

}  // namespace metricdb
