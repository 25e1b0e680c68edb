// Checks everything that a search relies on.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

// A row's id and a hash of its indexed values, for comparing the index with the table.
struct RowDigest {
  RowId id;
  uint64_t hash;

  static RowDigest of(const NewRow& row, const Index& index);
};

// Throws at the first fault. No writer may be active. Returns every row, sorted by id.
Vector<RowDigest> verify(const Index& index);

}  // namespace metricdb
