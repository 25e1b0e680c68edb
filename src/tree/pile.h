// Rows that a build has set aside, in a temporary file once they outgrow a buffer.
#pragma once

#include "tree/region.h"

namespace metricdb {

class TempFile {
 public:
  virtual ~TempFile() = default;
  virtual void write(uint64_t offset, Bytes bytes) = 0;
  virtual void read(uint64_t offset, std::span<uint8_t> to) = 0;
};

class TempFiles {
 public:
  virtual Owned<TempFile> create() = 0;

 protected:
  ~TempFiles() = default;
};

class Pile {
 public:
  // Each row has this many bytes of tags and of code.
  Pile(Host& host, TempFiles& files, size_t tag_bytes, size_t code_bytes, size_t buffer_bytes);

  void add(const Row& row);
  // Frees the buffer of a pile that has to wait for its turn.
  void set_aside();

  // Gives back the file.
  void clear();

  uint64_t rows() const { return rows_; }
  uint64_t bytes() const { return spilled_bytes_ + buffer_.size(); }
  size_t code_bytes() const { return code_bytes_; }

  // Calls visit(rows) with the rows in order, at most about `bytes` at a time.
  template <class Visit>
  void read(size_t bytes, Visit&& visit) {
    ByteVector chunk(host_);
    Vector<Row> rows(host_);
    for (Cursor cursor; read_chunk(cursor, bytes, chunk, rows);) visit(span_of(rows));
  }

 private:
  struct Cursor {
    size_t flush = 0;
    uint64_t offset = 0;
  };

  void flush();
  bool read_chunk(Cursor& cursor, size_t bytes, ByteVector& chunk, Vector<Row>& rows);

  Host& host_;
  TempFiles& files_;
  size_t tag_bytes_;
  size_t code_bytes_;
  size_t buffer_bytes_;
  ByteVector buffer_;
  Owned<TempFile> file_;
  Vector<uint32_t> flushes_;  // the size of each, which ends with a row
  uint64_t spilled_bytes_ = 0;
  uint64_t rows_ = 0;
};

}  // namespace metricdb
