// Seeded vectors of the shapes that trouble bounds.
#pragma once

#include <cfloat>
#include <cmath>
#include <vector>

#include "base/bytes.h"
#include "base/random.h"

namespace metricdb::testing {

using Floats = std::vector<float>;

inline std::vector<uint8_t> key_of(const Floats& values) {
  const Bytes bytes = bytes_of(values.data(), values.size());
  return {bytes.begin(), bytes.end()};
}

class VectorSource {
 public:
  VectorSource(size_t dimensions, uint64_t seed) : dimensions_(dimensions), random_(seed) {
    for (int i = 0; i < 6; ++i) factors_.push_back(noise());
  }

  // Independent elements, about normal.
  Floats noise(double scale = 1, double shift = 0) {
    return each([&](size_t) { return bell() * scale + shift; });
  }

  // A few strong directions that are not axes, and a little noise.
  Floats correlated(double scale = 1, double shift = 0) {
    std::vector<double> loads;
    for (size_t i = 0; i < factors_.size(); ++i) loads.push_back(bell());
    return each([&](size_t i) {
      double value = 0.05 * bell();
      for (size_t k = 0; k < loads.size(); ++k) value += loads[k] * factors_[k][i];
      return value * scale + shift;
    });
  }

  // Skewed, sparse and summing to 1.
  Floats histogram() {
    Floats values = each([&](size_t i) { return std::pow(random_.fraction(), 6) / (1.0 + i); });
    double total = 0;
    for (const float value : values) total += value;
    return each([&](size_t i) { return values[i] / total; });
  }

  // 0, 1 or 2: many ties, duplicates and values on the borders of ranges.
  Floats lattice() {
    return each([&](size_t) { return static_cast<double>(random_.below(3)); });
  }

  // Any magnitude, for the whole vector or for each element.
  Floats wild() {
    switch (random_.below(8)) {
      case 0:
        return noise(0);
      case 1:
        return each([&](size_t) { return random_.below(2) == 0 ? FLT_MAX : -FLT_MAX; });
      case 2:
        return each([&](size_t) { return bell() * magnitude(); });
      case 3:
        return correlated(std::exp2(random_.below(12)));
      default:
        return correlated(magnitude());
    }
  }

  // About half are zero; the rest are 1 or, if `varied`, of any magnitude.
  Floats weights(bool varied) {
    return each([&](size_t) { return random_.below(2) == 0 ? 0 : varied ? magnitude() : 1; });
  }

 private:
  double bell() { return (random_.fraction() + random_.fraction() + random_.fraction() - 1.5) * 2; }
  double magnitude() { return std::exp2(random_.fraction() * 277 - 150); }

  template <class Element>
  Floats each(Element element) {
    Floats values(dimensions_);
    for (size_t i = 0; i < dimensions_; ++i) {
      values[i] = static_cast<float>(std::fmax(-FLT_MAX, std::fmin(element(i), FLT_MAX)));
    }
    return values;
  }

  size_t dimensions_;
  Random random_;
  std::vector<Floats> factors_;
};

}  // namespace metricdb::testing
