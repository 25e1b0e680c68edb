// Describes a vector operator class to this sketch: its distance, element type and precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "metric/vector_distance.h"

namespace metricdb::beyond {

// How the gaps between a query and a row's cells, one for each coordinate, are measured and
// combined.
enum class Term : uint8_t {
  kCentreSquares,  // Euclidean, to the centre of each cell
  kGapSquares,     // Euclidean, to the nearer border
  kGapSum,         // Manhattan, to the nearer border
  kGapMax,         // Chebyshev, to the nearer border
};

inline bool is_squared(Term term) {
  return term == Term::kCentreSquares || term == Term::kGapSquares;
}

// Accumulates the norm of a series of gaps: L2, L1 or maximum, according to the Term.
class Norm {
 public:
  explicit Norm(Term term) : term_(term) {}

  void add(double gap) {
    if (is_squared(term_)) {
      total_ += gap * gap;
    } else {
      total_ = term_ == Term::kGapSum ? total_ + std::abs(gap) : std::max(total_, std::abs(gap));
    }
  }

  double value() const { return is_squared(term_) ? std::sqrt(total_) : total_; }

 private:
  Term term_;
  double total_ = 0;
};

enum class Element : uint8_t { kFloat, kHalf };

// The precision in which the true distance is accumulated.
enum class Arithmetic : uint8_t { kDouble, kSingle };

struct Space {
  VectorDistance distance;
  Element element = Element::kFloat;
  Arithmetic arithmetic = Arithmetic::kDouble;

  size_t element_bytes() const { return element == Element::kHalf ? 2 : 4; }
  bool is_cosine() const { return distance == VectorDistance::kCosine; }
  bool is_inner_product() const { return distance == VectorDistance::kNegativeInnerProduct; }

  // Whether rotating the vectors preserves the distance. If so, gaps are measured to the centres of
  // cells, and a code stores the row's distance from that point as its error.
  bool is_isotropic() const {
    return distance == VectorDistance::kEuclidean || is_cosine() || is_inner_product();
  }

  Term term() const {
    switch (distance) {
      case VectorDistance::kEuclidean:
      case VectorDistance::kCosine:
        return Term::kCentreSquares;
      case VectorDistance::kWeighted:
        return Term::kGapSquares;
      case VectorDistance::kChebyshev:
        return Term::kGapMax;
      default:
        return Term::kGapSum;
    }
  }

  // The norm in which a row's own errors are measured.
  Norm error_norm() const { return Norm(is_isotropic() ? Term::kCentreSquares : term()); }

  // Bounds the rounding error of the exact distance's sum, relative to the sum of its terms'
  // absolute values.
  double rounding(size_t dimensions) const {
    return static_cast<double>(dimensions + 16) *
           (arithmetic == Arithmetic::kSingle ? 0x1.1p-24 : 0x1p-48);
  }
};

}  // namespace metricdb::beyond
