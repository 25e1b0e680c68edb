#include "tree/build/spool.h"

namespace metricdb {
namespace {

using ChunkSize = uint32_t;

// A serialised row is its id, the size of its key, its tags, its code and its key, in that order.
constexpr size_t kFixedBytes = sizeof(RowId) + sizeof(uint32_t);

size_t size_of(Spool::Format format, const Row& row) {
  return kFixedBytes + format.tag_bytes + format.code_bytes + row.place.bytes;
}

}  // namespace

void Spool::Format::append(ByteVector& to, const Row& row) const {
  const size_t start = to.size();
  to.resize(start + size_of(*this, row), kUninitialised);
  uint8_t* next = &to[start];
  for (const Bytes part :
       {bytes_of(&row.id), bytes_of(&row.place.bytes), Bytes(row.tags, tag_bytes),
        Bytes(row.code, code_bytes), row.key_bytes()}) {
    next = std::ranges::copy(part, next).out;
  }
}

void Spool::Format::parse(Bytes bytes, Vector<Row>& rows) const {
  while (!bytes.empty()) {
    Row& row = rows.emplace_back();
    row.id = load<RowId>(bytes.data());
    row.place.bytes = load<uint32_t>(&bytes[sizeof(RowId)]);
    row.tags = bytes.data() + kFixedBytes;
    row.code = row.tags + tag_bytes;
    row.key = row.code + code_bytes;
    bytes = bytes.subspan(size_of(*this, row));
  }
}

Spool::Spool(Host& host, Team& team, Format format, size_t buffer_bytes)
    : host_(host),
      team_(team),
      format_(format),
      buffer_bytes_(buffer_bytes),
      buffer_(host),
      files_(host) {}

void Spool::add(const Row& row) {
  const size_t bytes = size_of(format_, row);
  if (buffer_.size() + bytes > buffer_bytes_) flush();
  if (buffer_.empty()) {
    buffer_.reserve(buffer_bytes_);
    buffer_.resize(sizeof(ChunkSize));
    bytes_ += sizeof(ChunkSize);
  }
  format_.append(buffer_, row);
  ++rows_;
  bytes_ += bytes;
  if (buffer_.size() > buffer_bytes_) {
    // This row alone is larger than the buffer. Write it now, and give the extra memory back.
    flush();
    buffer_.shrink_to_fit();
  }
}

void Spool::flush() {
  if (buffer_.empty()) return;
  if (files_.empty()) files_.push_back({team_.create_file()});
  store<ChunkSize>(buffer_.data(), buffer_.size());
  files_[0].file->write(files_[0].bytes, span_of(buffer_));
  files_[0].bytes += buffer_.size();
  buffer_.clear();
}

Spool::Receipt Spool::hand_over() {
  if (rows_ == 0) return {};
  flush();
  const Receipt receipt{team_.hand_over(std::move(files_[0].file)), rows_, bytes_};
  clear();
  return receipt;
}

void Spool::take_over(Receipt receipt) {
  if (receipt.rows == 0) return;
  files_.push_back({team_.claim(receipt.ticket), receipt.bytes});
  rows_ += receipt.rows;
  bytes_ += receipt.bytes;
}

void Spool::clear() {
  buffer_ = ByteVector(host_);
  files_.clear();
  rows_ = bytes_ = 0;
}

bool Spool::read_chunks(Cursor& cursor, size_t bytes, ByteVector& chunks, Vector<Row>& rows) {
  host_.check_cancel();
  rows.clear();
  if (bytes >= bytes_) rows.reserve(rows_);
  if (files_.empty()) {
    if (cursor.file++ == 0 && rows_ > 0)
      format_.parse(span_of(buffer_).subspan(sizeof(ChunkSize)), rows);
    return !rows.empty();
  }

  flush();
  chunks.clear();
  chunks.reserve(std::min<uint64_t>(bytes, bytes_));
  while (cursor.file < files_.size()) {
    const File& from = files_[cursor.file];
    ChunkSize size = 0;
    from.file->read(cursor.offset, {reinterpret_cast<uint8_t*>(&size), sizeof size});
    const size_t start = chunks.size();
    if (start > 0 && start + size > bytes) break;
    chunks.resize(start + size - sizeof size, kUninitialised);
    from.file->read(cursor.offset + sizeof size, span_of(chunks).subspan(start));
    cursor.offset += size;
    if (cursor.offset == from.bytes) cursor = {cursor.file + 1, 0};
  }
  format_.parse(span_of(chunks), rows);
  return !rows.empty();
}

}  // namespace metricdb
