// Counts an index's rows and pages.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

struct Census {
  uint64_t rows = 0;
  uint64_t null_rows = 0;  // included in `rows`
  uint64_t tail_rows = 0;  // in regions' tails, including removed ones
  uint64_t regions = 0;
  uint64_t height = 0;
  uint64_t node_pages = 0;  // including centres
  uint64_t code_pages = 0;  // including regions' head pages
  uint64_t row_pages = 0;
  uint64_t key_pages = 0;
  uint64_t model_pages = 0;
  uint64_t free_pages = 0;
};

// With `is_locked`, the caller keeps writers out, and this throws unless each page has exactly one
// owner. Otherwise it starts again whenever it meets a page that has been reused.
Census take_census(const Index& index, const Meta& meta, bool is_locked);

}  // namespace metricdb
