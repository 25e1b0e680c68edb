#pragma once

#include "tree/page/index.h"

namespace metricdb {

// Adds a row, and does a little of any retraining that is due.
void insert_row(const Index& index, const NewRow& row);

}  // namespace metricdb
