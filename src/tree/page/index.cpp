#include "tree/page/index.h"

#include <random>

#include "sketch/trivial.h"
#include "storage/blob.h"

namespace metricdb {
namespace {

void check_levels(const Sketch& sketch) {
  const std::span<const Level> levels = sketch.levels();
  const auto is_valid = [](Level level) {
    return level.width > 0 && level.width <= kMaxLevelBytes && level.unit > 0;
  };
  expect(levels.size() <= kMaxLevels && std::ranges::all_of(levels, is_valid) &&
             (levels.empty() || levels[0].width <= kMaxFirstLevelBytes) &&
             sketch.code_bytes() <= kMaxCodeBytes,
         "A model's levels are out of range.");
}

bool names_model(const Meta& meta, PageRef model) {
  return model == meta.model || model == meta.old_model || model == meta.replaced_model;
}

}  // namespace

Meta Index::meta() const {
  const Meta meta = read_meta(store);
  expect(meta.tag_columns == tag_columns, "The metapage has the wrong number of columns.");
  return meta;
}

const Sketch& Index::sketch(const Meta& meta, PageRef model) const {
  if (!model) return trivial_sketch();
  // An identity vouches only for the models that the same version of the metapage names.
  if (!names_model(meta, model)) {
    const Meta latest = this->meta();
    if (!names_model(latest, model)) throw StalePage(model);
    return sketch(latest, model);
  }
  const SketchCache::Key key{file, meta.identity, model};
  const Sketch* sketch = cache.find(key);
  if (sketch == nullptr) sketch = &cache.add(key, family, store);
  check_levels(*sketch);
  return *sketch;
}

Calibration* Index::calibration() const {
  const Meta current = meta();
  if (!current.model) return nullptr;
  try {
    sketch(current, current.model);
  } catch (const StalePage&) {
    return nullptr;  // the model has just been replaced
  }
  return &cache.calibration({file, current.identity, current.model});
}

PageRef Index::store_model(Writer& writer, Bytes model) const {
  std::random_device entropy;
  writer.meta().identity = std::uniform_int_distribution<uint64_t>()(entropy);
  return write_value(writer, store, model);
}

uint32_t Index::check_key(Bytes key, std::optional<uint32_t> shape) const {
  if (key.size() > kMaxKeyBytes) {
    throw Error(ErrorKind::kLimitExceeded,
                "key of " + std::to_string(key.size()) + " bytes exceeds the limit of " +
                    std::to_string(kMaxKeyBytes) + " bytes (1 MB) for a metric index");
  }
  return check_shape(metric.shape(key), shape);
}

uint32_t Index::check_shape(uint32_t own, std::optional<uint32_t> shape) const {
  if (shape && own != *shape) {
    throw Error(ErrorKind::kInvalidValue,
                "expected " + std::to_string(*shape) + " " + metric.shape_unit() + ", not " +
                    std::to_string(own),
                "All keys of a metric index have one size. Deleted rows count until no transaction "
                "can see them.");
  }
  return own;
}

}  // namespace metricdb
