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

// Dimension i goes to running sum i % kStripes, whatever the width of a register.
constexpr size_t kStripes = 16;
using Stripes = std::array<double, kStripes>;
using Doubles = hn::CappedTag<double, kStripes / 2>;

// A vector whose last stripes are padded with zeros, which change no distance.
class Padded {
 public:
  explicit Padded(Bytes vector) : data_(vector.data()), whole_(vector.size() / sizeof tail_) {
    std::copy_n(data_ + whole_ * sizeof tail_, vector.size() % sizeof tail_,
                reinterpret_cast<uint8_t*>(tail_.data()));
  }

  HWY_INLINE hn::Vec<Doubles> load(size_t block, size_t stripe) const {
    const float* from =
        block < whole_ ? reinterpret_cast<const float*>(data_) + block * kStripes : tail_.data();
    return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), from + stripe));
  }

 private:
  const uint8_t* data_;
  size_t whole_;
  std::array<float, kStripes> tail_{};
};

// Folds step(sum, block, stripe) over a vector of `bytes` bytes.
template <class Step>
HWY_INLINE Stripes fold(size_t bytes, Step step) {
  const Doubles d;
  const size_t blocks = hwy::DivCeil(bytes, kStripes * sizeof(float));
  Stripes stripes;
  for (size_t stripe = 0; stripe < kStripes; stripe += 2 * hn::Lanes(d)) {
    auto first = hn::Zero(d);
    auto second = hn::Zero(d);
    for (size_t block = 0; block < blocks; ++block) {
      first = step(first, block, stripe);
      second = step(second, block, stripe + hn::Lanes(d));
    }
    hn::StoreU(first, d, &stripes[stripe]);
    hn::StoreU(second, d, &stripes[stripe + hn::Lanes(d)]);
  }
  return stripes;
}

template <class Term>
HWY_INLINE double sum(size_t bytes, Term term) {
  Stripes stripes = fold(bytes, [&](auto total, size_t block, size_t stripe)
                                    HWY_ATTR { return hn::Add(total, term(block, stripe)); });
  for (size_t half = kStripes / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) stripes[i] += stripes[i + half];
  }
  return stripes[0];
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
      return std::ranges::max(
          fold(bytes, [&](auto most, auto... at) HWY_ATTR { return hn::Max(most, gap(at...)); }));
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
