// Lets a walk survive pages that are reused while it runs.
//
// The walk leaves out what lay beneath such a page, finishes the rest, and then makes another pass
// from the root, which skips the regions that it has finished. The tree's README argues why that
// neither misses nor repeats a row.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

class RestartLog {
 public:
  explicit RestartLog(Host& host) : finished_(host), stale_(host) {}

  void clear() {
    finished_.clear();
    stale_.clear();
  }

  void begin_pass() {
    std::ranges::sort(span_of(finished_));
    finished_earlier_ = finished_.size();
    stale_earlier_ = stale_.size();
  }

  // Runs `action`, which is cut short if it meets a reused page.
  template <class Action>
  void unless_stale(Action&& action) {
    try {
      action();
    } catch (const StalePage& stale) {
      // A page is unlinked before it is reused, so only damage leads a later pass to it again.
      if (std::ranges::count(span_of(stale_).first(stale_earlier_), stale.ref) > 0) throw;
      stale_.push_back(stale.ref);
    }
  }

  void note_finished(PageRef region) { finished_.push_back(region); }
  bool was_finished_earlier(PageRef region) const {
    return std::ranges::binary_search(span_of(finished_).first(finished_earlier_), region);
  }

  bool needs_another_pass() const { return stale_.size() > stale_earlier_; }
  bool met_stale_page() const { return !stale_.empty(); }

  size_t memory_bytes() const {
    return (finished_.capacity() + stale_.capacity()) * sizeof(PageRef);
  }

 private:
  // In both, those of earlier passes come first.
  Vector<PageRef> finished_;
  Vector<PageRef> stale_;
  size_t finished_earlier_ = 0;
  size_t stale_earlier_ = 0;
};

}  // namespace metricdb
