// The exception for errors that users see. The server reports it with a message, detail and hint.
#pragma once

#include <exception>
#include <string>
#include <utility>

namespace metricdb {

// Each kind has one SQLSTATE; see pg/bridge/errors.cpp.
enum class ErrorKind {
  kInvalidValue,     // 22000: unequal lengths, NaN, a function that is not a metric
  kNullValue,        // 22004
  kInvalidArgument,  // 22023
  kLimitExceeded,    // 54000
  kUnsupported,      // 0A000
  kConflict,         // 40001
  kCorrupt,          // XX002
};

struct Error : std::exception {
  Error(ErrorKind kind, std::string message, std::string detail = {}, std::string hint = {})
      : kind(kind), message(std::move(message)), detail(std::move(detail)), hint(std::move(hint)) {}

  const char* what() const noexcept override { return message.c_str(); }

  ErrorKind kind;
  std::string message;
  std::string detail;
  std::string hint;
};

inline Error corruption(std::string detail) {
  return {ErrorKind::kCorrupt, "metric index is damaged", std::move(detail),
          "Rebuild the index with REINDEX."};
}

[[noreturn]] inline void throw_corrupt(std::string detail) { throw corruption(std::move(detail)); }

}  // namespace metricdb
