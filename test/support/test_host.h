// A Host over malloc that counts what is outstanding and can cancel on demand.
#pragma once

#include <malloc.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/host.h"

namespace metricdb::testing {

struct Cancelled {};

class TestHost final : public Host {
 public:
  void* allocate(size_t bytes) override {
    void* memory = std::malloc(bytes);
    bytes_held += malloc_usable_size(memory);
    peak_bytes = std::max(peak_bytes, bytes_held);
    return memory;
  }

  void release(void* memory) noexcept override {
    bytes_held -= malloc_usable_size(memory);
    std::free(memory);
  }

  void check_cancel() override {
    if (checks_until_cancel > 0 && --checks_until_cancel == 0) throw Cancelled{};
  }

  size_t bytes_held = 0;
  size_t peak_bytes = 0;
  uint64_t checks_until_cancel = 0;  // 0: never
};

}  // namespace metricdb::testing
