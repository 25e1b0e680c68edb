#pragma once

#include "tree/page/index.h"

namespace metricdb {

// Adds a row. It then trains a new model if that is due, or migrates one region to the current one.
void insert_row(const Index& index, const NewRow& row);

}  // namespace metricdb
