#include "metric/bit_string.h"

#include <string>

#include "base/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metric/bit_string.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

BitCounts count_bits_kernel(const uint8_t* a, const uint8_t* b, size_t bytes) {
  BitCounts counts;
  size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint64_t> words;
  const size_t step = hn::Lanes(words) * sizeof(uint64_t);
  if (bytes >= step) {
    const hn::Repartition<uint8_t, decltype(words)> octets;
    auto both = hn::Zero(words);
    auto either = hn::Zero(words);
    for (; at + step <= bytes; at += step) {
      const auto x = hn::BitCast(words, hn::LoadU(octets, a + at));
      const auto y = hn::BitCast(words, hn::LoadU(octets, b + at));
      both = hn::Add(both, hn::PopulationCount(hn::And(x, y)));
      either = hn::Add(either, hn::PopulationCount(hn::Or(x, y)));
    }
    counts = {hn::GetLane(hn::SumOfLanes(words, both)), hn::GetLane(hn::SumOfLanes(words, either))};
  }
#endif
  const auto count = [&](uint64_t x, uint64_t y) {
    counts.both += hwy::PopCount(x & y);
    counts.either += hwy::PopCount(x | y);
  };
  for (; at + 8 <= bytes; at += 8) count(load<uint64_t>(a + at), load<uint64_t>(b + at));
  for (; at < bytes; ++at) count(a[at], b[at]);
  return counts;
}

}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {
namespace {

HWY_EXPORT(count_bits_kernel);

class BitStringProbe final : public Probe {
 public:
  BitStringProbe(BitStringMetric metric, Bytes query) : metric_(std::move(metric)), query_(query) {}

  double distance(Bytes key, double /*limit*/) override {
    // An index has checked that its keys and the query have one length.
    if (key.size() != query_.size() || metric_.shape(key) != metric_.shape(query_))
      throw_corrupt("A key has the wrong size.");
    return metric_.distance(key, query_);
  }

 private:
  BitStringMetric metric_;
  Bytes query_;
};

}  // namespace

BitCounts count_bits(Bytes a, Bytes b) {
  return HWY_DYNAMIC_DISPATCH(count_bits_kernel)(a.data(), b.data(), a.size());
}

double BitStringMetric::distance(Bytes a, Bytes b) const {
  if (a.size() != b.size() || shape(a) != shape(b)) {
    throw Error(ErrorKind::kInvalidValue,
                "cannot compare values of different lengths: " + std::to_string(shape(a)) +
                    " and " + std::to_string(shape(b)) + " " + shape_unit());
  }
  return formula_(count_bits(bits_of(a, layout_), bits_of(b, layout_)));
}

Owned<Probe> BitStringMetric::probe(Bytes query, Host& host) const {
  return make_owned<BitStringProbe>(host, *this, query);
}

uint32_t BitStringMetric::shape(Bytes key) const {
  if (layout_ == BitLayout::kBytes) return static_cast<uint32_t>(key.size());
  return key.size() < sizeof(uint32_t) ? 0 : load<uint32_t>(key.data());
}

}  // namespace metricdb
#endif
