// Turns a scan's conditions on filter columns into the core's filters.
#pragma once

#include "tree/search/tag_filter.h"

// The core's headers come first.
#include "pg/bridge/server.h"

extern "C" {
#include <access/skey.h>
#include <utils/relcache.h>
}

namespace metricdb::pg {

// Strategies 2 and 3 are taken; see sql/10_retired.sql.
inline constexpr uint16 kEqualStrategy = 1;

class FilterKeys {
 public:
  // Passes over keys on the metric's column. Call inside call_core(), in the context of `host`.
  FilterKeys(Relation index, std::span<const ScanKeyData> keys, Host& host);

  bool match_nothing() const { return match_nothing_; }
  std::span<const TagFilter> filters() const { return span_of(filters_); }

 private:
  Vector<TagFilter> filters_;
  bool match_nothing_ = false;
};

}  // namespace metricdb::pg
