#include "tree/pile.h"

namespace metricdb {
namespace {

// A row is: id, key size, tags, code, key.
constexpr size_t kFixedBytes = sizeof(RowId) + sizeof(uint32_t);

}  // namespace

Pile::Pile(Host& host, TempFiles& files, size_t tag_bytes, size_t code_bytes, size_t buffer_bytes)
    : host_(host),
      files_(files),
      tag_bytes_(tag_bytes),
      code_bytes_(code_bytes),
      buffer_bytes_(buffer_bytes),
      buffer_(host),
      flushes_(host) {}

void Pile::add(const Row& row) {
  const size_t bytes = kFixedBytes + tag_bytes_ + code_bytes_ + row.place.bytes;
  if (buffer_.size() + bytes > buffer_bytes_) flush();
  buffer_.reserve(buffer_bytes_);
  buffer_.resize(buffer_.size() + bytes, kUninitialised);
  uint8_t* to = buffer_.data() + buffer_.size() - bytes;
  for (const Bytes part :
       {bytes_of(&row.id), bytes_of(&row.place.bytes), Bytes(row.tags, tag_bytes_),
        Bytes(row.code, code_bytes_), row.key_bytes()}) {
    to = std::ranges::copy(part, to).out;
  }
  ++rows_;
  // A key larger than the buffer must not make it stay that large.
  if (bytes > buffer_bytes_) set_aside();
}

void Pile::flush() {
  if (buffer_.empty()) return;
  if (!file_) file_ = files_.create();
  file_->write(spilled_bytes_, span_of(buffer_));
  spilled_bytes_ += buffer_.size();
  flushes_.push_back(buffer_.size());
  buffer_.clear();
}

void Pile::set_aside() {
  flush();
  buffer_ = ByteVector(host_);
}

void Pile::clear() {
  buffer_ = ByteVector(host_);
  file_.reset();
  flushes_.clear();
  spilled_bytes_ = rows_ = 0;
}

bool Pile::read_chunk(Cursor& cursor, size_t bytes, ByteVector& chunk, Vector<Row>& rows) {
  host_.check_cancel();
  Bytes rest;
  if (!file_) {
    if (cursor.flush++ == 0) rest = span_of(buffer_);
  } else {
    set_aside();
    size_t size = 0;
    while (cursor.flush < flushes_.size() &&
           (size == 0 || size + flushes_[cursor.flush] <= bytes)) {
      size += flushes_[cursor.flush++];
    }
    chunk.clear();
    chunk.resize(size, kUninitialised);
    file_->read(cursor.offset, span_of(chunk));
    cursor.offset += size;
    rest = span_of(chunk);
  }

  rows.clear();
  if (rest.size() == this->bytes()) rows.reserve(rows_);
  while (!rest.empty()) {
    Row& row = rows.emplace_back();
    row.id = load<RowId>(rest.data());
    row.place.bytes = load<uint32_t>(&rest[sizeof(RowId)]);
    row.tags = rest.data() + kFixedBytes;
    row.code = row.tags + tag_bytes_;
    row.key = row.code + code_bytes_;
    rest = rest.subspan(row.key + row.place.bytes - rest.data());
  }
  return !rows.empty();
}

}  // namespace metricdb
