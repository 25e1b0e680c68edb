#include "metric/set.h"

#include <algorithm>

#include "base/random.h"
#include "base/sort.h"
#include "metric/bit_string.h"

namespace metricdb {
namespace {

int compare(Bytes a, Bytes b) {
  if (a.size() != b.size()) return a.size() < b.size() ? -1 : 1;
  if (a.empty()) return 0;
  return a[0] != b[0] ? a[0] - b[0] : std::memcmp(a.data(), b.data(), a.size());
}

class SetProbe final : public Probe {
 public:
  SetProbe(Bytes query, Host& host) : query_(host) {
    SetReader reader(query);
    query_.reserve(query.size() / 4);
    for (Bytes element; reader.next(element);) query_.push_back(element);
  }

  double distance(Bytes key, double /*limit*/) override {
    size_t size = 0;
    size_t both = 0;
    size_t at = 0;
    SetReader reader(key);
    for (Bytes element; reader.next(element); ++size) {
      int order = -1;
      while (at < query_.size() && order < 0) {
        order = compare(query_[at], element);
        if (order <= 0) ++at;
      }
      if (order == 0) ++both;
    }
    return jaccard_distance(both, size + query_.size() - both);
  }

 private:
  Vector<Bytes> query_;
};

}  // namespace

ByteVector set_key(std::span<Bytes> elements, Host& host) {
  sort_checking_cancel(elements, host, [](Bytes a, Bytes b) { return compare(a, b) < 0; });
  const auto end = std::unique(elements.begin(), elements.end(),
                               [](Bytes a, Bytes b) { return compare(a, b) == 0; });
  ByteVector key(host);
  key.reserve(8 * elements.size());
  for (const Bytes element : std::span(elements.begin(), end)) {
    const auto length = static_cast<uint32_t>(element.size());
    key.push_back(static_cast<uint8_t>(std::min<uint32_t>(length, SetReader::kLongElement)));
    if (length >= SetReader::kLongElement) append(key, bytes_of(&length));
    append(key, element);
  }
  return key;
}

Bytes integer_element(int64_t value, std::span<uint8_t, 8> storage) {
  // The sign goes to the lowest bit, so that small negative numbers are short too.
  uint64_t rest = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  size_t length = 0;
  for (; rest != 0; rest >>= 8) storage[length++] = static_cast<uint8_t>(rest);
  return storage.first(length);
}

uint64_t hash_element(Bytes element) {
  uint64_t hash = element.size();
  size_t at = 0;
  for (; at + 8 <= element.size(); at += 8) hash = scramble(hash ^ load<uint64_t>(&element[at]));
  uint64_t tail = 0;
  for (; at < element.size(); ++at) tail = (tail | element[at]) << 8;
  return scramble(hash ^ tail);
}

Owned<Probe> SetMetric::probe(Bytes query, Host& host) const {
  return make_owned<SetProbe>(host, query, host);
}

}  // namespace metricdb
