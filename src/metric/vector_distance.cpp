#include "metric/vector_distance.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metric/vector_distance.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace metricdb::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Dimension i is added to accumulator i % kAccumulators whatever the width of a SIMD register,
// which fixes the order of the additions. A block is kAccumulators consecutive dimensions.
constexpr size_t kAccumulators = 16;
using Accumulators = std::array<double, kAccumulators>;
using Doubles = hn::CappedTag<double, kAccumulators / 2>;

// A vector whose last block is padded with zeros, which change no distance.
class Padded {
 public:
  explicit Padded(Bytes vector) : data_(vector.data()), whole_(vector.size() / sizeof tail_) {
    std::copy_n(data_ + whole_ * sizeof tail_, vector.size() % sizeof tail_,
                reinterpret_cast<uint8_t*>(tail_.data()));
  }

  HWY_INLINE hn::Vec<Doubles> load(size_t block, size_t slot) const {
    const float* from = block < whole_
                            ? reinterpret_cast<const float*>(data_) + block * kAccumulators
                            : tail_.data();
    return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), from + slot));
  }

 private:
  const uint8_t* data_;
  size_t whole_;
  std::array<float, kAccumulators> tail_{};
};

// Applies total = combine(total, block, slot) to each block of a vector of `bytes` bytes, where
// `slot` is the first accumulator in the register `total`.
template <class Combine>
HWY_INLINE Accumulators reduce(size_t bytes, Combine combine) {
  const Doubles d;
  const size_t blocks = hwy::DivCeil(bytes, kAccumulators * sizeof(float));
  Accumulators totals;
  for (size_t slot = 0; slot < kAccumulators; slot += 2 * hn::Lanes(d)) {
    auto first = hn::Zero(d);
    auto second = hn::Zero(d);
    for (size_t block = 0; block < blocks; ++block) {
      first = combine(first, block, slot);
      second = combine(second, block, slot + hn::Lanes(d));
    }
    hn::StoreU(first, d, &totals[slot]);
    hn::StoreU(second, d, &totals[slot + hn::Lanes(d)]);
  }
  return totals;
}

template <class Term>
HWY_INLINE double sum(size_t bytes, Term term) {
  Accumulators totals = reduce(bytes, [&](auto total, size_t block, size_t slot)
                                          HWY_ATTR { return hn::Add(total, term(block, slot)); });
  for (size_t half = kAccumulators / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) totals[i] += totals[i + half];
  }
  return totals[0];
}

double dot(const Padded& a, const Padded& b, size_t bytes) {
  return sum(bytes, [&](auto... at) HWY_ATTR { return hn::Mul(a.load(at...), b.load(at...)); });
}

double measure(VectorDistance distance, Bytes left, Bytes right, Bytes weight_bytes) {
  const Padded a(left);
  const Padded b(right);
  const size_t bytes = left.size();
  const auto gap = [&](auto... at)
                       HWY_ATTR { return hn::Abs(hn::Sub(a.load(at...), b.load(at...))); };
  const auto square = [&](auto... at) HWY_ATTR { return hn::Mul(gap(at...), gap(at...)); };
  switch (distance) {
    case VectorDistance::kEuclidean:
      return std::sqrt(sum(bytes, square));
    case VectorDistance::kCosine: {
      const double lengths = std::sqrt(dot(a, a, bytes) * dot(b, b, bytes));
      return lengths == 0 ? NAN : 1 - std::clamp(dot(a, b, bytes) / lengths, -1.0, 1.0);
    }
    case VectorDistance::kNegativeInnerProduct:
      return 0 - dot(a, b, bytes);  // never minus zero
    case VectorDistance::kManhattan:
      return sum(bytes, gap);
    case VectorDistance::kChebyshev:
      return std::ranges::max(reduce(bytes, [&](auto greatest, auto... at) HWY_ATTR {
        return hn::Max(greatest, gap(at...));
      }));
    case VectorDistance::kIntersection:
      return 1 -
             sum(bytes, [&](auto... at) HWY_ATTR { return hn::Min(a.load(at...), b.load(at...)); });
    case VectorDistance::kWeighted: {
      const Padded weights(weight_bytes);
      return std::sqrt(sum(
          bytes, [&](auto... at) HWY_ATTR { return hn::Mul(weights.load(at...), square(at...)); }));
    }
  }
  return NAN;
}

bool check_finite(Bytes vector) {
  constexpr uint32_t kExponent = 0x7f800000;
  const hn::ScalableTag<int32_t> d;
  const size_t step = hn::Lanes(d) * sizeof(float);
  const auto exponent = hn::Set(d, kExponent);
  auto highest = hn::Zero(d);
  size_t at = 0;
  for (; at + step <= vector.size(); at += step) {
    const auto bits = hn::LoadU(d, reinterpret_cast<const int32_t*>(vector.data() + at));
    highest = hn::Max(highest, hn::And(bits, exponent));
  }
  for (; at + sizeof(float) <= vector.size(); at += sizeof(float)) {
    if (!std::isfinite(load<float>(vector.data() + at))) return false;
  }
  return hn::AllFalse(d, hn::Eq(highest, exponent));
}

}  // namespace
}  // namespace metricdb::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace metricdb {

HWY_EXPORT(measure);
HWY_EXPORT(check_finite);

double vector_distance(VectorDistance distance, Bytes a, Bytes b, Bytes weights) {
  return HWY_DYNAMIC_DISPATCH(measure)(distance, a, b, weights);
}

double vector_length(Bytes vector) {
  return std::sqrt(0 - vector_distance(VectorDistance::kNegativeInnerProduct, vector, vector));
}

bool all_finite(Bytes vector) { return HWY_DYNAMIC_DISPATCH(check_finite)(vector); }

}  // namespace metricdb
#endif
