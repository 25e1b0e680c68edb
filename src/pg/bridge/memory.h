// The core's Host over a memory context.
#pragma once

#include <new>

#include "pg/bridge/errors.h"

extern "C" {
#include <utils/memutils.h>
}

namespace metricdb::pg {

// Does not own the context. It must outlive the containers that use it.
class ContextHost final : public Host {
 public:
  explicit ContextHost(MemoryContext context = CurrentMemoryContext) : context_(context) {}

  void* allocate(size_t bytes) override {
    void* memory =
        AllocHugeSizeIsValid(bytes)
            ? MemoryContextAllocExtended(context_, bytes, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM)
            : nullptr;
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  }

  void release(void* memory) noexcept override { pfree(memory); }

  void check_cancel() override {
    if (INTERRUPTS_PENDING_CONDITION()) call_server([] { CHECK_FOR_INTERRUPTS(); });
  }

  MemoryContext context() const { return context_; }

 private:
  MemoryContext context_;
};

// Makes a context current for a scope.
class ContextSwitch {
 public:
  explicit ContextSwitch(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
  ContextSwitch(const ContextSwitch&) = delete;
  ContextSwitch& operator=(const ContextSwitch&) = delete;
  ~ContextSwitch() { MemoryContextSwitchTo(previous_); }

 private:
  MemoryContext previous_;
};

// `name` must be a literal.
inline MemoryContext make_context(const char* name, MemoryContext parent = CurrentMemoryContext) {
  return call_server(
      [&] { return AllocSetContextCreateInternal(parent, name, ALLOCSET_DEFAULT_SIZES); });
}

// A new context that is current for a scope, and is then deleted.
class ScopedContext {
 public:
  explicit ScopedContext(const char* name)
      : context_(make_context(name)), previous_(MemoryContextSwitchTo(context_)) {}
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() {
    MemoryContextSwitchTo(previous_);
    // After an error the server may have its own state in there, and deletes it with the parent.
    if (std::uncaught_exceptions() == 0) MemoryContextDelete(context_);
  }

 private:
  MemoryContext context_;
  MemoryContext previous_;
};

}  // namespace metricdb::pg
