// An open index: its pages, its operator class and its models.
#pragma once

#include <optional>
#include <string_view>

#include "base/limits.h"
#include "base/row_id.h"
#include "sketch/sketch.h"
#include "storage/writer.h"
#include "tree/page/tags.h"

namespace metricdb {

// Keeps opened models between statements. What it has returned stays valid until the transaction
// ends.
class SketchCache {
 public:
  // Two copies of an index may store different models under one reference. The random identity
  // tells those apart, since it is drawn anew with each. The file tells calibrations apart.
  struct Key {
    uint64_t file;
    uint64_t identity;
    PageRef model;
    auto operator<=>(const Key&) const = default;
  };

  virtual const Sketch* find(Key key) = 0;
  // Reads the model, and opens it.
  virtual const Sketch& add(Key key, const SketchFamily& family, PageStore& store) = 0;
  // Belongs to a model that has been added, and is dropped with it. At first it has no trials.
  virtual Calibration& calibration(Key key) = 0;

 protected:
  ~SketchCache() = default;
};

// A row as it is given to the index.
struct NewRow {
  RowId id = 0;
  std::array<Tag, kMaxTags> tags{};
  std::optional<Bytes> key;  // none for NULL
};

struct Index {
  PageStore& store;
  Host& host;
  const Metric& metric;
  const SketchFamily& family;
  SketchCache& cache;
  SketchOptions options;
  size_t tag_columns;
  TagKinds tag_kinds{};
  uint64_t file = 0;  // changes when the index is copied, as by SET TABLESPACE

  Index with_host(Host& other) const {
    return {store, other, metric, family, cache, options, tag_columns, tag_kinds, file};
  }

  Meta meta() const;

  // The trivial sketch if `model` is none. `meta` is any version of this index's metapage.
  const Sketch& sketch(const Meta& meta, PageRef model) const;

  // This connection's recall calibration for the current model. Null if there is no model.
  Calibration* calibration() const;

  // Writes a model's blob, and gives the metapage a new identity.
  PageRef store_model(Writer& writer, Bytes model) const;

  // Throws unless the key may be stored beside keys of the given shape, if there are any.
  // Returns its shape.
  uint32_t check_key(Bytes key, std::optional<uint32_t> shape) const;
  uint32_t check_shape(uint32_t own, std::optional<uint32_t> shape) const;
};

// For use in memory only: it differs between builds of the library.
inline uint64_t hash_of(Bytes bytes) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

inline Tree tree_of(const NewRow& row) { return row.key ? kKeyTree : kNullTree; }

// The model that a tree's new regions get.
inline PageRef current_model(const Meta& meta, Tree tree) {
  return tree == kKeyTree ? meta.model : PageRef{};
}

}  // namespace metricdb
