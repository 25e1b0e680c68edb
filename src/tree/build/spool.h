// A list of rows that a build writes now and reads later. It stays in memory while it fits one
// buffer, and spills to a temporary file after that.
#pragma once

#include "tree/build/team.h"
#include "tree/page/region.h"

namespace metricdb {

class Spool {
 public:
  // How rows are serialised. Tags and codes have a fixed size in one spool; keys vary.
  struct Format {
    size_t tag_bytes;
    size_t code_bytes;

    void append(ByteVector& to, const Row& row) const;
    // Appends the rows in `bytes` to `rows`. They point into `bytes`, and are not copied.
    void parse(Bytes bytes, Vector<Row>& rows) const;
  };

  // Identifies a spool's file, so that another spool, perhaps in another process, can take it over.
  struct Receipt {
    uint64_t ticket = 0;  // from Team::hand_over()
    uint64_t rows = 0;
    uint64_t bytes = 0;
  };

  Spool(Host& host, Team& team, Format format, size_t buffer_bytes);

  void add(const Row& row);
  // Gives up the rows, and leaves the spool empty. Requires that all came from add().
  Receipt hand_over();
  // Adds the rows that another spool handed over, without copying them.
  void take_over(Receipt receipt);
  void clear();

  Format format() const { return format_; }
  uint64_t rows() const { return rows_; }
  uint64_t bytes() const { return bytes_; }

  // Passes every row to visit(rows), about `bytes` bytes of rows to a call. The rows are valid only
  // during that call.
  template <class Visit>
  void read(size_t bytes, Visit&& visit) {
    ByteVector chunks(host_);
    Vector<Row> rows(host_);
    for (Cursor cursor; read_chunks(cursor, bytes, chunks, rows);) visit(span_of(rows));
  }

 private:
  // A file is a series of chunks. Each starts with its size in bytes, followed by whole rows.
  struct File {
    Owned<TempFile> file;
    uint64_t bytes = 0;
  };
  struct Cursor {
    size_t file = 0;
    uint64_t offset = 0;
  };

  void flush();
  bool read_chunks(Cursor& cursor, size_t bytes, ByteVector& chunks, Vector<Row>& rows);

  Host& host_;
  Team& team_;
  Format format_;
  size_t buffer_bytes_;
  ByteVector buffer_;  // the chunk being filled
  Vector<File> files_;
  uint64_t rows_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace metricdb
