// The two-way bridge between C++ exceptions and the server's longjmp.
//
// A longjmp must not cross a live destructor, and an exception must not reach a C frame. So C++
// code runs inside call_core(), and calls whatever may raise a server error inside call_server().
// Code with no destructors and no exceptions, such as most planner code, needs neither.
#pragma once

#include <type_traits>

#include "pg/bridge/server.h"

namespace metricdb::pg {

// Thrown for a server error, which call_core() raises again unchanged. Never swallow it,
// unless BufferStore::dismiss_failure_to_grow() has cleared the error.
struct ServerError {};

namespace detail {

using Thunk = void (*)(void*);
void run_catching_longjmp(Thunk thunk, void* closure);
void run_catching_exceptions(Thunk thunk, void* closure);

template <class Body>
auto run_with(void (*runner)(Thunk, void*), Body& body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    runner([](void* closure) { (*static_cast<Body*>(closure))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    Result result{};
    auto keep_result = [&] { result = body(); };
    run_with(runner, keep_result);
    return result;
  }
}

}  // namespace detail

// Runs `body`, which must neither throw nor hold an object with a destructor. A server error
// becomes a ServerError.
template <class Body>
auto call_server(Body body) {
  return detail::run_with(detail::run_catching_longjmp, body);
}

// Runs `body`, and raises any exception as a server error once the C++ frames are gone.
template <class Body>
auto call_core(Body body) {
  return detail::run_with(detail::run_catching_exceptions, body);
}

}  // namespace metricdb::pg

// Defines an exported SQL-callable function whose body is C-like: it may raise server errors.
#define METRICDB_C_FUNCTION(name)           \
  extern "C" {                              \
  PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
  PG_FUNCTION_INFO_V1(name);                \
  }                                         \
  Datum name([[maybe_unused]] FunctionCallInfo fcinfo)

// The same for a body that runs inside call_core().
#define METRICDB_FUNCTION(name)                                          \
  static Datum name##_body(FunctionCallInfo fcinfo);                     \
  METRICDB_C_FUNCTION(name) {                                            \
    return metricdb::pg::call_core([&] { return name##_body(fcinfo); }); \
  }                                                                      \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
