// Random keys from an index, for training and for the planner's estimates.
#pragma once

#include "base/arena.h"
#include "tree/page/index.h"

namespace metricdb {

struct KeySample {
  explicit KeySample(Host& host) : keys(host), ids(host), arena(host) {}

  Vector<Bytes> keys;       // in random order
  Vector<RowId> ids;        // of the keys, whose rows may be dead
  uint64_t index_rows = 0;  // about how many keys the index has
  uint32_t shape = 0;
  Arena arena;
};

// About `count` keys, but no more than fill `max_bytes`. Takes no lock, and leaves out regions that
// are replaced meanwhile. It reads the inner nodes and a few pages for each key.
KeySample sample_keys(const Index& index, size_t count, size_t max_bytes, uint64_t seed);

}  // namespace metricdb
