#include "storage/meta.h"

#include "base/bytes.h"
namespace metricdb {

Meta empty_meta(uint64_t identity, size_t tag_columns) {
  Meta meta;
  meta.header = {.stamp = kMetaRef.stamp, .used = sizeof(Meta), .kind = Meta::kKind};
  meta.identity = identity;
  meta.tag_columns = tag_columns;
  return meta;
}

Meta read_meta(PageStore& store) {
  const Meta meta = read_page<Meta>(store, kMetaRef);
  expect(meta.magic == kMagic, "The first page is not a metric index's.");
  expect(has_known_format(meta), "The metapage is in a format that this release does not read.");
  expect(meta.header.used == sizeof(Meta), "The metapage has the wrong size.");
  expect(meta.page_count > 0 && meta.last_stamp > 0, "The metapage does not count itself.");
  expect(meta.tag_columns <= kMaxTags, "The metapage has too many columns.");
  return meta;
}

void abandon_index(PageStore& store) {
  // Another format's metapage may be longer than ours.
  struct WholePage {
    Meta meta;
    std::array<uint8_t, kPageBytes - sizeof(Meta)> rest;
  };
  if (Pinned<Meta>(store, kMetaRef)->abandoned != 0) return;
  // A process that still runs the other release must not write the page back without the mark.
  store.lock(Lock::kWriter);
  const HeldLock lock(store, Lock::kWriter);
  auto page = load<WholePage>(reinterpret_cast<const uint8_t*>(&*Pinned<Meta>(store, kMetaRef)));
  expect(page.meta.header.used >= offsetof(Meta, identity) && page.meta.header.used <= kPageBytes,
         "The metapage has the wrong size.");
  page.meta.abandoned = 1;
  store.write(kMetaRef.block, page.meta.header, false);
}

}  // namespace metricdb
