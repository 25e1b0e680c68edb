// Maps vectors into a model's frame. The result is the same on every processor.
#pragma once

#include "sketch/beyond/model.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

enum class Role : uint8_t { kRow, kQuery };

// Reads keys as floats: widened if they are halves, and of length 1 if only direction counts.
class FloatReader {
 public:
  FloatReader(Space space, size_t dimensions, Host& host);

  // Valid until the next call. Empty if no bound holds, because the distance may be NaN or the
  // true distance's arithmetic may overflow.
  Bytes read(Bytes key, Role role);

  // The length of the last vector that was read for cosine or inner product, before scaling.
  double length() const { return length_; }

 private:
  Space space_;
  Vector<float> floats_;
  double length_ = 0;
};

// A vector in a model's frame and scale.
struct Embedding {
  bool bounded = false;  // false if FloatReader says that no bound holds; the rest is then unset
  std::span<double> values;  // each coordinate, then each level's rest, as in Model::ranges
  double error = 0;          // bounds the distance from where exact arithmetic would put it
  double length = 0;         // see FloatReader::length()
  // How far it is outside a wide ball around the centre. A row is moved onto the ball.
  double overshoot = 0;
};

class Embedder {
 public:
  // Rotating this many rows together keeps the axes in the first cache.
  static constexpr size_t kBatch = 32;

  // `model` needs its frame and its levels, but no ranges.
  Embedder(Space space, const Model& model, size_t most_keys, Host& host);

  // Calls visit(embedding) for each key in turn.
  template <class Visit>
  void for_each(std::span<const Bytes> keys, Role role, Visit visit) {
    for (size_t first = 0; first < keys.size(); first += kBatch) {
      const size_t count = std::min(kBatch, keys.size() - first);
      embed(keys.subspan(first, count), role);
      for (size_t i = 0; i < count; ++i) visit(embeddings_[i]);
    }
  }

 private:
  // A centred vector as `unit` times integers whose squares sum to `squares`.
  struct Rounded {
    double unit;
    double squares;
  };

  void embed(std::span<const Bytes> keys, Role role);
  double distance_from_centre(Bytes floats) const;
  void reorder(Bytes floats, Embedding& embedding) const;
  Rounded round(Bytes floats, Role role, int16_t* integers, Embedding& embedding) const;
  void finish_rotation(Rounded rounded, const int32_t* products, Embedding& embedding) const;

  Space space_;
  const Model& model_;
  Host& host_;
  FloatReader reader_;
  Vector<Embedding> embeddings_;
  Vector<double> values_;
  Vector<int16_t> integers_;
  Vector<int32_t> products_;
};

}  // namespace metricdb::beyond
