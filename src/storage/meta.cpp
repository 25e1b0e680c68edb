#include "storage/meta.h"

#include "base/limits.h"

namespace metricdb {

Meta empty_meta(uint64_t identity, size_t filter_columns) {
  Meta meta;
  meta.header = {.stamp = kMetaRef.stamp, .used = sizeof(Meta), .kind = Meta::kKind};
  meta.identity = identity;
  meta.filter_columns = filter_columns;
  return meta;
}

Meta read_meta(PageStore& store) {
  const Meta meta = read_page<Meta>(store, kMetaRef);
  expect(meta.magic == kMagic, "The first page is not a metric index's.");
  if (meta.version != kFormatVersion) {
    Error error = corruption("This release reads version " + std::to_string(kFormatVersion) + ".");
    error.message = "metric index has unknown format version " + std::to_string(meta.version);
    throw Error(error);
  }
  expect(meta.header.used == sizeof(Meta), "The metapage has the wrong size.");
  expect(meta.page_count > 0 && meta.last_stamp > 0, "The metapage does not count itself.");
  expect(meta.filter_columns <= kMaxFilterColumns, "The metapage has too many columns.");
  return meta;
}

}  // namespace metricdb
