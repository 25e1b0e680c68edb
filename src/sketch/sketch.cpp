#include "sketch/sketch.h"

#include <algorithm>

namespace metricdb {

bool Sketch::describes(const uint8_t* code, Bytes key, const Metric& metric, Host& host) const {
  ByteVector expected(code_bytes(), host);
  encode({&key, 1}, expected.data(), metric, host);
  return std::equal(expected.begin(), expected.end(), code);
}

size_t Sketch::code_bytes() const {
  size_t bytes = 0;
  for (const Level& level : levels()) bytes += level.width;
  return bytes;
}

}  // namespace metricdb
