// A sort that checks for cancellation, for arrays that may be as long as a table.
#pragma once

#include <algorithm>
#include <functional>

#include "base/host.h"

namespace metricdb {

template <class Range, class Less = std::less<>>
void sort_checking_cancel(Range&& items, Host& host, Less less = {}) {
  uint16_t comparisons = 0;  // wraps around, so the check runs every 65,536 comparisons
  std::sort(items.begin(), items.end(), [&](const auto& a, const auto& b) {
    if (++comparisons == 0) host.check_cancel();
    return less(a, b);
  });
}

// For a container whose memory comes from a Host.
template <class Container, class Less = std::less<>>
requires requires(Container items) { items.get_allocator(); }
void sort_checking_cancel(Container& items, Less less = {}) {
  sort_checking_cancel(items, items.get_allocator().host(), less);
}

}  // namespace metricdb
