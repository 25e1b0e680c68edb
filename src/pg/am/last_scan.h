// What the connection's last search by distance did, for metric_last_scan().
#pragma once

#include "tree/search/query.h"

// The core's headers come first.
#include "pg/bridge/server.h"

extern "C" {
#include <utils/relcache.h>
}

namespace metricdb::pg {

struct ScanReport {
  SearchStats search;
  uint64_t pages_read = 0;
};

// `report` is null for a scan whose work must not be shown.
void set_last_scan(const ScanReport* report, Relation table);

// Null if there is none, or if row security now hides rows of its table from the user, as after a
// search in a SECURITY DEFINER function. May raise a server error.
const ScanReport* last_scan();

}  // namespace metricdb::pg
