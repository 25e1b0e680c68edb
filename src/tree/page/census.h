// Counts an index's rows and pages.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

struct Census {
  uint64_t rows = 0;
  uint64_t null_rows = 0;  // among them
  uint64_t tail_rows = 0;  // likewise, with the dead
  uint64_t regions = 0;
  uint64_t height = 0;
  uint64_t node_pages = 0;  // with their centres
  uint64_t code_pages = 0;  // with the regions' heads
  uint64_t row_pages = 0;
  uint64_t key_pages = 0;
  uint64_t model_pages = 0;
  uint64_t free_pages = 0;
};

// With `is_still`, the caller keeps writers out, and this throws unless each page has exactly one
// owner. Otherwise it starts again whenever it meets a page that has been reused.
Census take_census(const Index& index, const Meta& meta, bool is_still);

}  // namespace metricdb
