// Sorting that can be cancelled, for arrays that may be as long as a table.
#pragma once

#include <algorithm>
#include <functional>

#include "base/host.h"

namespace metricdb {

template <class T, class Less = std::less<>>
void sort_checking_cancel(Vector<T>& items, Less less = {}) {
  Host& host = items.get_allocator().host();
  uint16_t comparisons = 0;
  std::ranges::sort(span_of(items), [&](const T& a, const T& b) {
    if (++comparisons == 0) host.check_cancel();
    return less(a, b);
  });
}

}  // namespace metricdb
