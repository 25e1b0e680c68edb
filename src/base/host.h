// Memory allocation and cancellation: the two services that code outside pg/ needs from the server.
// Unit tests supply their own.
#pragma once

#include <boost/container/vector.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace metricdb {

// In the server a Host is a memory context. An aborted query frees the context without running
// destructors, so whatever outlives one call must take all of its memory from a Host.
class Host {
 public:
  // Aligned to 8 bytes. Throws std::bad_alloc.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  // Throws if the query has been cancelled. Long loops must call it every few milliseconds.
  virtual void check_cancel() = 0;

 protected:
  ~Host() = default;
};

template <class T>
class Allocator {
 public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  // Implicit, so that a container is made as `Vector<int> v(host)` or `v(size, host)`.
  Allocator(Host& host) : host_(&host) {}
  template <class U>
  Allocator(const Allocator<U>& other) : host_(&other.host()) {}

  T* allocate(size_t count) { return static_cast<T*>(host_->allocate(count * sizeof(T))); }
  void deallocate(T* memory, size_t /*count*/) noexcept { host_->release(memory); }
  Host& host() const { return *host_; }
  bool operator==(const Allocator&) const = default;

 private:
  Host* host_;
};

template <class T>
using Vector = boost::container::vector<T, Allocator<T>>;

// Passed to resize(), leaves new elements uninitialised.
inline constexpr boost::container::default_init_t kUninitialised{};

// Boost's iterators are not contiguous iterators to C++20, so spans do not convert implicitly.
template <class T>
std::span<T> span_of(Vector<T>& vector) {
  return {vector.data(), vector.size()};
}
template <class T>
std::span<const T> span_of(const Vector<T>& vector) {
  return {vector.data(), vector.size()};
}

struct HostDeleter {
  Host* host = nullptr;
  void* memory = nullptr;

  template <class T>
  void operator()(T* object) const noexcept {
    object->~T();
    host->release(memory);
  }
};

// A unique_ptr to an object in a Host's memory; see make_owned().
template <class T>
using Owned = std::unique_ptr<T, HostDeleter>;

template <class T, class... Args>
Owned<T> make_owned(Host& host, Args&&... args) {
  static_assert(alignof(T) <= 8);
  void* memory = host.allocate(sizeof(T));
  try {
    return Owned<T>(new (memory) T(std::forward<Args>(args)...), HostDeleter{&host, memory});
  } catch (...) {
    host.release(memory);
    throw;
  }
}

}  // namespace metricdb
