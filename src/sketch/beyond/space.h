// What BeyOND needs to know of an operator class, and the form that its bound takes there.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "metric/vector_distance.h"

namespace metricdb::beyond {

// How the gaps between a query and a row's cells are measured and combined.
enum class Term : uint8_t {
  kCentreSquares,  // Euclidean, to the centre of each cell
  kGapSquares,     // Euclidean, to the nearer border
  kGapSum,
  kGapMax,
};

inline bool is_squared(Term term) {
  return term == Term::kCentreSquares || term == Term::kGapSquares;
}

// The length of a list of gaps, as a term combines them.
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

  // Whether a rotation preserves the distance. Such a space takes a cell for its centre, and
  // stores how far the row is from there.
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

  // Bounds the rounding of the true distance's sum, as a share of the sum of its terms' sizes.
  double rounding(size_t dimensions) const {
    return static_cast<double>(dimensions + 16) *
           (arithmetic == Arithmetic::kSingle ? 0x1.1p-24 : 0x1p-48);
  }
};

}  // namespace metricdb::beyond
