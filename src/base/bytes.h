// Untyped bytes: keys, codes and stored models. None is assumed to be aligned.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/host.h"

namespace metricdb {

using Bytes = std::span<const uint8_t>;
using ByteVector = Vector<uint8_t>;

template <class T>
T load(const uint8_t* from) {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(uint8_t* to, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  std::memcpy(to, &value, sizeof value);
}

template <class T>
Bytes bytes_of(const T* values, size_t count = 1) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const uint8_t*>(values), count * sizeof(T)};
}

inline void append(ByteVector& to, Bytes bytes) {
  to.insert(to.end(), bytes.data(), bytes.data() + bytes.size());
}

}  // namespace metricdb
