#include "sketch/beyond/beyond.h"

#include <bit>

#include "base/error.h"
#include "sketch/beyond/encoding.h"
#include "sketch/beyond/sieve.h"
#include "sketch/beyond/training.h"

namespace metricdb::beyond {
namespace {

void merge(Rectangle& into, const Rectangle& other) {
  for (size_t lane = 0; lane < into.high.size(); ++lane) {
    into.low[lane] = std::min(into.low[lane], other.low[lane]);
    into.high[lane] = std::max(into.high[lane], other.high[lane]);
  }
  into.error = into.error.merged(other.error);
}

class ColumnSketch final : public Sketch {
 public:
  ColumnSketch(Space space, ByteVector model, Host& host)
      : space_(space),
        model_(Model::parse(std::move(model), host)),
        encoder_(space, model_, host),
        positions_(model_),
        levels_(host) {
    if (model_.header.rotated != 0 && !space.is_isotropic()) {
      throw_corrupt("The stored BeyOND model belongs to another distance.");
    }
    for (const LevelLayout& layout : model_.layouts) {
      levels_.push_back({static_cast<uint16_t>((layout.columns + 1) * kColumnBytes), kColumnBytes});
    }
  }

  std::span<const Level> levels() const override { return span_of(levels_); }

  SketchSummary summary() const override {
    return {.name = "beyond",
            .coded_dimensions = model_.header.coordinates,
            .splits = model_.header.bits};
  }

  size_t encode(std::span<const Bytes> keys, uint8_t* codes, const Metric& /*metric*/,
                Host& host) const override {
    size_t outliers = 0;
    Projector(space_, model_, keys.size(), host).for_each(keys, Role::kRow, [&](const auto& row) {
      outliers += encoder_.encode(row, codes) ? 0 : 1;
      codes += model_.code_bytes();
    });
    return outliers;
  }

  Position position(const uint8_t* code) const override { return positions_.of_code(code); }

  Box enclose_codes(std::span<const uint8_t* const> codes) const override {
    Rectangle all = rectangle_of(codes[0]);
    for (const uint8_t* code : codes.subspan(1)) merge(all, rectangle_of(code));
    return std::bit_cast<Box>(all);
  }

  Box enclose_boxes(std::span<const Box* const> boxes) const override {
    auto all = std::bit_cast<Rectangle>(*boxes[0]);
    for (const Box* box : boxes.subspan(1)) merge(all, std::bit_cast<Rectangle>(*box));
    return std::bit_cast<Box>(all);
  }

  void widen(Box& box, const uint8_t* code) const override {
    auto all = std::bit_cast<Rectangle>(box);
    merge(all, rectangle_of(code));
    box = std::bit_cast<Box>(all);
  }

  Owned<Sieve> sieve(Bytes query, Probe& /*probe*/, Host& host) const override {
    return make_sieve(space_, model_, positions_, query, host);
  }

 private:
  Rectangle rectangle_of(const uint8_t* code) const {
    const LevelLayout& first = model_.layouts[0];
    const auto trailer = load<Trailer>(code + first.trailer());
    Rectangle rectangle{.low = {}, .high = {}, .error = trailer.error};
    for (size_t i = 0; i < std::min(first.count, Rectangle::kCoordinates); ++i) {
      rectangle.low[i] = rectangle.high[i] = get_cell(code, i, model_.header.bits);
    }
    rectangle.low[Rectangle::kResidualLane] = rectangle.high[Rectangle::kResidualLane] =
        trailer.residual;
    return rectangle;
  }

  Space space_;
  Model model_;
  Encoder encoder_;
  Positions positions_;
  Vector<Level> levels_;
};

}  // namespace

ByteVector Family::train(const TrainingSet& set, const Metric& /*metric*/, Host& host) const {
  return train_model(space_, set, host).serialise(host);
}

Owned<Sketch> Family::open(ByteVector model, Host& host) const {
  return make_owned<ColumnSketch>(host, space_, std::move(model), host);
}

}  // namespace metricdb::beyond
