// What the connection's last scan did.
#pragma once

#include "tree/search/query.h"

namespace metricdb::pg {

struct ScanReport {
  SearchStats search;
  uint64_t pages_read = 0;
};

// Nothing if there has been no scan.
const std::optional<ScanReport>& last_scan();

}  // namespace metricdb::pg
