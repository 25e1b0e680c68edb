// A blob is an append-only byte string stored across pages: a model, or a region's long keys.
// It is named by its list page, which owns the data pages. They all share a stamp.
#pragma once

#include "base/bytes.h"
#include "storage/writer.h"

namespace metricdb {

// Where some bytes lie in a blob. They can be read without its list page.
struct BlobPlace {
  BlockId block = 0;
  uint32_t offset = 0;
  uint32_t bytes = 0;
};
static_assert(sizeof(BlobPlace) == 12);

// Copies the bytes at `place` to `to`.
void read_blob(PageStore& store, PageRef blob, BlobPlace place, uint8_t* to);

// Adds the blob's list page and data pages.
void list_blob_blocks(PageStore& store, PageRef blob, Vector<BlockId>& blocks);

// A blob that holds one value and knows its length.
PageRef write_value(Writer& writer, PageStore& store, Bytes value);
ByteVector read_value(PageStore& store, PageRef blob, Host& host);

struct BlobListPage {
  static constexpr PageKind kKind = PageKind::kBlobList;

  PageHeader header;
  uint32_t count = 0;
  std::array<BlockId, 2039> blocks{};
};
static_assert(sizeof(BlobListPage) == kPageBytes);

struct BlobDataPage {
  static constexpr PageKind kKind = PageKind::kBlobData;
  static constexpr size_t kCapacity = 8156;

  PageHeader header;
  BlockId next = 0;
  std::array<uint8_t, kCapacity> data{};
};
static_assert(sizeof(BlobDataPage) == kPageBytes);

// A blob does not store its length. Appended bytes count once its owner records the new length.
class BlobAppender {
 public:
  // Makes room for exactly `more` bytes, at least one, after the first `size` of `blob`, or in a
  // new blob if that is none. All is written once they have been appended. Adding pages to an
  // existing blob is a change of its own, so the writer must have none under way.
  BlobAppender(Writer& writer, PageStore& store, PageRef blob, size_t size, size_t more);

  BlobPlace append(Bytes bytes);
  PageRef blob() const { return blob_; }

 private:
  void flush();

  Writer& writer_;
  PageRef blob_;
  size_t start_;
  size_t size_;
  size_t end_;
  bool extends_list_ = false;  // of an existing blob
  BlobListPage list_;
  BlobDataPage page_;
};

}  // namespace metricdb
