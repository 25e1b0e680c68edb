#include "pg/am/sketch_cache.h"

#include "storage/blob.h"

// The core's headers come first.
#include "pg/bridge/memory.h"

extern "C" {
#include <access/xact.h>
}

namespace metricdb::pg {
namespace {

// What is kept between transactions, beyond the sketch used last.
constexpr size_t kKeptBytes = size_t{32} << 20;

// A sketch and all its memory lie in a context of their own, and go with it.
struct Cached {
  explicit Cached(MemoryContext context) : host(context) {}

  ContextHost host;
  SketchCache::Key key{};
  Owned<Sketch> sketch;
  Owned<Calibration> calibration;  // made on first use
  Cached* next = nullptr;
};

class ConnectionSketches final : public SketchCache {
 public:
  const Sketch* find(Key key) override {
    for (Cached** link = &first_; *link != nullptr; link = &(*link)->next) {
      if ((*link)->key == key) return put_first(*std::exchange(*link, (*link)->next));
    }
    return nullptr;
  }

  const Sketch& add(Key key, const SketchFamily& family, PageStore& store) override {
    // It becomes the connection's only once nothing can fail.
    ContextHost host(make_context("metricdb model"));
    Cached& cached = *make_owned<Cached>(host, host.context()).release();
    cached.key = key;
    cached.sketch = family.open(read_value(store, key.model, cached.host), cached.host);
    if (!is_registered_) {
      call_server([&] { RegisterXactCallback(at_transaction_event, this); });
      is_registered_ = true;
    }
    MemoryContextSetParent(host.context(), TopMemoryContext);
    has_grown_ = true;
    return *put_first(cached);
  }

  Calibration& calibration(Key key) override {
    find(key);  // puts it first
    if (!first_->calibration) first_->calibration = make_owned<Calibration>(first_->host);
    return *first_->calibration;
  }

 private:
  const Sketch* put_first(Cached& cached) {
    cached.next = std::exchange(first_, &cached);
    return cached.sketch.get();
  }

  // No scan outlives its transaction, so nothing uses a sketch now.
  static void at_transaction_event(XactEvent event, void* cache) {
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT) {
      static_cast<ConnectionSketches*>(cache)->trim();
    }
  }

  void trim() {
    if (!std::exchange(has_grown_, false)) return;
    Cached* last = first_;
    for (size_t bytes = 0; last->next != nullptr; last = last->next) {
      bytes += MemoryContextMemAllocated(last->next->host.context(), true);
      if (bytes > kKeptBytes) break;
    }
    for (Cached* doomed = std::exchange(last->next, nullptr); doomed != nullptr;) {
      MemoryContextDelete(std::exchange(doomed, doomed->next)->host.context());
    }
  }

  Cached* first_ = nullptr;  // most recently used
  bool has_grown_ = false;
  bool is_registered_ = false;
};

}  // namespace

SketchCache& connection_sketches() {
  static ConnectionSketches cache;
  return cache;
}

}  // namespace metricdb::pg
