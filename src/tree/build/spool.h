// Rows that a build has set aside, in temporary files once they outgrow a buffer.
#pragma once

#include "tree/build/team.h"
#include "tree/page/region.h"

namespace metricdb {

class Spool {
 public:
  // The bytes of tags and of code that each row has.
  struct Format {
    size_t tag_bytes;
    size_t code_bytes;

    void append(ByteVector& to, const Row& row) const;
    // Adds rows that point into `bytes`.
    void parse(Bytes bytes, Vector<Row>& rows) const;
  };

  // What another spool needs to take over this one's rows.
  struct Receipt {
    uint64_t ticket = 0;
    uint64_t rows = 0;
    uint64_t bytes = 0;
  };

  Spool(Host& host, Team& team, Format format, size_t buffer_bytes);

  void add(const Row& row);
  // For a spool that has only had add(). It is empty afterwards.
  Receipt hand_over();
  void take_over(Receipt receipt);
  void clear();

  Format format() const { return format_; }
  uint64_t rows() const { return rows_; }
  uint64_t bytes() const { return bytes_; }

  // Calls visit(rows) with all rows, about `bytes` of them at a time.
  template <class Visit>
  void read(size_t bytes, Visit&& visit) {
    ByteVector chunks(host_);
    Vector<Row> rows(host_);
    for (Cursor cursor; read_chunks(cursor, bytes, chunks, rows);) visit(span_of(rows));
  }

 private:
  // A file is a series of chunks: each is its size in bytes, and then whole rows.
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
