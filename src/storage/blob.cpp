#include "storage/blob.h"

#include <algorithm>

namespace metricdb {
namespace {

constexpr size_t kDataBytes = BlobDataPage::kCapacity;

BlobListPage read_list(PageStore& store, PageRef blob) {
  auto list = read_page<BlobListPage>(store, blob);
  expect(list.count <= list.blocks.size(), "A blob lists too many pages.");
  return list;
}

size_t used_bytes(const BlobListPage& list) {
  return offsetof(BlobListPage, blocks) + list.count * sizeof(BlockId);
}

}  // namespace

void read_blob(PageStore& store, PageRef blob, BlobPlace place, uint8_t* to) {
  expect(place.offset < kDataBytes, "A key starts outside its page.");
  while (place.bytes > 0) {
    const Pinned<BlobDataPage> page(store, {place.block, blob.stamp});
    const uint32_t count = std::min<uint32_t>(place.bytes, kDataBytes - place.offset);
    to = std::copy_n(&page->data[place.offset], count, to);
    place = {page->next, 0, place.bytes - count};
  }
}

void list_blob_blocks(PageStore& store, PageRef blob, Vector<BlockId>& blocks) {
  if (!blob) return;
  const BlobListPage list = read_list(store, blob);
  blocks.push_back(blob.block);
  blocks.insert(blocks.end(), list.blocks.begin(), list.blocks.begin() + list.count);
}

PageRef write_value(Writer& writer, PageStore& store, Bytes value) {
  const auto length = static_cast<uint32_t>(value.size());
  BlobAppender appender(writer, store, {}, 0, sizeof length + length);
  appender.append(bytes_of(&length));
  appender.append(value);
  return appender.blob();
}

ByteVector read_value(PageStore& store, PageRef blob, Host& host) {
  const BlobListPage list = read_list(store, blob);
  uint32_t length = 0;
  read_blob(store, blob, {list.blocks[0], 0, sizeof length}, reinterpret_cast<uint8_t*>(&length));
  expect(length <= list.count * kDataBytes, "A blob is shorter than its value.");
  ByteVector value(length, kUninitialised, host);
  read_blob(store, blob, {list.blocks[0], sizeof length, length}, value.data());
  return value;
}

BlobAppender::BlobAppender(Writer& writer, PageStore& store, PageRef blob, size_t size, size_t more)
    : writer_(writer), blob_(blob), start_(size), size_(size), end_(size + more) {
  if (blob) list_ = read_list(store, blob);
  const size_t pages = (end_ + kDataBytes - 1) / kDataBytes;
  expect(pages <= list_.blocks.size() && size <= list_.count * kDataBytes,
         "A blob's length is out of range.");
  if (!blob) blob_ = writer.allocate();
  // An interrupted append may have left pages in the list, beyond the length. They are used first.
  if (pages > list_.count) {
    writer.allocate(std::span(list_.blocks).subspan(list_.count, pages - list_.count));
    list_.count = pages;
    if (blob) {
      extends_list_ = true;
    } else {
      writer.create(blob_, list_, used_bytes(list_));
    }
  }
  if (size % kDataBytes != 0) {
    page_ = read_page<BlobDataPage>(store, {list_.blocks[size / kDataBytes], blob_.stamp});
  }
}

BlobPlace BlobAppender::append(Bytes bytes) {
  const BlobPlace place{list_.blocks[size_ / kDataBytes], static_cast<uint32_t>(size_ % kDataBytes),
                        static_cast<uint32_t>(bytes.size())};
  while (!bytes.empty()) {
    const size_t offset = size_ % kDataBytes;
    const size_t count = std::min(bytes.size(), kDataBytes - offset);
    std::copy_n(bytes.data(), count, &page_.data[offset]);
    bytes = bytes.subspan(count);
    size_ += count;
    if (size_ % kDataBytes == 0 || size_ == end_) flush();
  }
  return place;
}

// Writes the page that holds the last byte appended.
void BlobAppender::flush() {
  const size_t index = (size_ - 1) / kDataBytes;
  const size_t used = offsetof(BlobDataPage, data) + size_ - index * kDataBytes;
  page_.next = size_ < end_ ? list_.blocks[index + 1] : 0;
  if (index * kDataBytes < start_) {
    writer_.update(list_.blocks[index], page_, used);
  } else {
    writer_.create({list_.blocks[index], blob_.stamp}, page_, used);
  }
  // The list is written last, so that it never names pages for which the disk had no room.
  if (size_ == end_ && extends_list_) writer_.commit(blob_.block, list_, used_bytes(list_));
}

}  // namespace metricdb
