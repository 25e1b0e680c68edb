// Counts an index's rows and pages.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

struct Census {
  explicit Census(Host& host) : lost(host) {}

  uint64_t pages() const {
    return node_pages + code_pages + row_pages + key_pages + model_pages + free_pages;
  }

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
  Vector<BlockId> lost;  // neither in use nor free
};

// With `is_still`, no other writer is active: it then also finds lost pages, and throws if a page
// has two owners. Otherwise it starts again if the index changes under it too much.
Census take_census(const Index& index, const Meta& meta, bool is_still);

}  // namespace metricdb
