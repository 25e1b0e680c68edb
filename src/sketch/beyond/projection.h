// Projects vectors onto a model's coordinates: centred, scaled, and either rotated or reordered.
// The result is the same on every processor.
#pragma once

#include "sketch/beyond/model.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

enum class Role : uint8_t { kRow, kQuery };

// Reads keys as floats. It widens half precision, and normalises a vector if only its direction
// matters: any vector under cosine, and the query of an inner product.
class FloatReader {
 public:
  FloatReader(Space space, size_t dimensions, Host& host);

  // The result is valid until the next call. It is empty if no bound can be given, because the
  // exact distance may be NaN or may overflow.
  Bytes read(Bytes key, Role role);

  // The length of the last vector that was read for cosine or inner product, before scaling.
  double length() const { return length_; }

 private:
  Space space_;
  Vector<float> floats_;
  double length_ = 0;
};

// A vector in a model's coordinates.
struct Projection {
  bool bounded = false;      // if false, there is no bound and the other fields are unset
  std::span<double> values;  // the coordinates, then each level's residual
  double error = 0;          // bounds the rounding error of `values`, as a distance
  double length = 0;         // see FloatReader::length()
  // How far the vector lies outside the ball of kBallRadius around the centre. A row is pulled in
  // to the ball's surface before it is rotated; a query is not.
  double overshoot = 0;
};

class Projector {
 public:
  // Rows are rotated this many at a time, so that they share the axes while those are in the L1
  // cache. Chosen, not measured.
  static constexpr size_t kBatch = 32;

  // `model` need not have its ranges yet. for_each() takes at most `max_keys` keys.
  Projector(Space space, const Model& model, size_t max_keys, Host& host);

  // Calls visit(projection) for each key in turn.
  template <class Visit>
  void for_each(std::span<const Bytes> keys, Role role, Visit visit) {
    for (size_t first = 0; first < keys.size(); first += kBatch) {
      const size_t count = std::min(kBatch, keys.size() - first);
      project_batch(keys.subspan(first, count), role);
      for (size_t i = 0; i < count; ++i) visit(projections_[i]);
    }
  }

 private:
  // A centred vector as `unit` times integers whose squares sum to `squares`.
  struct Rounded {
    double unit;
    double squares;
  };

  void project_batch(std::span<const Bytes> keys, Role role);
  double distance_from_centre(Bytes floats) const;
  void reorder(Bytes floats, Projection& projection) const;
  Rounded round(Bytes floats, Role role, int16_t* integers, Projection& projection) const;
  void finish_rotation(Rounded rounded, const int32_t* products, Projection& projection) const;

  Space space_;
  const Model& model_;
  Host& host_;
  FloatReader reader_;
  Vector<Projection> projections_;
  Vector<double> values_;
  Vector<int16_t> integers_;
  Vector<int32_t> products_;
};

}  // namespace metricdb::beyond
