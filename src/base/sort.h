// A sort that checks for cancellation, for arrays that may be as long as a table.
#pragma once

#include <algorithm>
#include <functional>

#include "base/host.h"

namespace metricdb {

template <class T, class Less = std::less<>>
void sort_checking_cancel(std::span<T> items, Host& host, Less less = {}) {
  uint16_t comparisons = 0;  // wraps around, so the check runs every 65,536 comparisons
  std::ranges::sort(items, [&](const T& a, const T& b) {
    if (++comparisons == 0) host.check_cancel();
    return less(a, b);
  });
}

template <class T, class Less = std::less<>>
void sort_checking_cancel(Vector<T>& items, Less less = {}) {
  sort_checking_cancel(span_of(items), items.get_allocator().host(), less);
}

}  // namespace metricdb
