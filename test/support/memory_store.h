// The page store in memory. It can crash, refuse writes, and run a test's code between any two page
// accesses.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#include "storage/page_store.h"

namespace metricdb::testing {

struct WriteRefused {};

class MemoryStore final : public PageStore {
 public:
  struct alignas(64) Page {
    PageHeader header;
    std::array<uint8_t, kPageBytes - sizeof(PageHeader)> rest{};
  };

  const PageHeader* pin(BlockId block) override {
    EXPECT_FALSE(is_pinned_);
    run_hook(before_pin);
    if (block >= pages.size()) return nullptr;
    is_pinned_ = true;
    return pages[block] ? &pages[block]->header : &zeros_.header;
  }

  void unpin() noexcept override { is_pinned_ = false; }

  void write(BlockId block, const PageHeader& page, bool fresh) override {
    EXPECT_FALSE(is_pinned_);
    EXPECT_TRUE(fresh || block < pages.size());
    EXPECT_TRUE(is_locked(Lock::kWriter) || pages.empty());
    if (block >= max_pages || (writes_until_refusal > 0 && --writes_until_refusal == 0))
      throw WriteRefused{};
    if (block >= pages.size()) pages.resize(block + 1);
    auto copy = std::make_shared<Page>();
    std::memcpy(static_cast<void*>(copy.get()), &page, page.used);
    pages[block] = std::move(copy);
    run_hook(after_write);
  }

  void lock(Lock lock) override { EXPECT_TRUE(try_lock(lock)); }
  bool try_lock(Lock lock) override {
    return !std::exchange(locks_[static_cast<size_t>(lock)], true);
  }
  void unlock(Lock lock) noexcept override { locks_[static_cast<size_t>(lock)] = false; }

  bool is_locked(Lock lock) const { return locks_[static_cast<size_t>(lock)]; }
  bool is_idle() const {
    return !is_pinned_ && !is_locked(Lock::kWriter) && !is_locked(Lock::kTrainer);
  }

  // A write replaces a page, so a copy of this list is the file as a crash would leave it.
  std::vector<std::shared_ptr<const Page>> pages;
  size_t max_pages = SIZE_MAX;        // the size of the disk
  uint64_t writes_until_refusal = 0;  // 0: never
  // Neither runs during the other, or during itself.
  std::function<void()> before_pin;
  std::function<void()> after_write;

 private:
  void run_hook(const std::function<void()>& hook) {
    if (!hook || is_in_hook_) return;
    is_in_hook_ = true;
    hook();
    is_in_hook_ = false;
  }

  Page zeros_;
  std::array<bool, 2> locks_{};
  bool is_pinned_ = false;
  bool is_in_hook_ = false;
};

}  // namespace metricdb::testing
