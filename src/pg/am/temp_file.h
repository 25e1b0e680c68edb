// A build's temporary files.
#pragma once

#include "tree/build/team.h"

// The core's headers come first.
#include "pg/bridge/errors.h"

extern "C" {
#include <storage/fd.h>
}

namespace metricdb::pg {

// Closes the file at the end of its life. After an error the server does that.
class ServerFile : public TempFile {
 public:
  explicit ServerFile(File file) : file_(file) {}
  ServerFile(const ServerFile&) = delete;
  ServerFile& operator=(const ServerFile&) = delete;
  ~ServerFile() override;

  void write(uint64_t offset, Bytes bytes) override;
  void read(uint64_t offset, std::span<uint8_t> to) override;

 private:
  void transfer(uint64_t offset, uint8_t* bytes, size_t size, bool is_write) const;

  File file_;
};

}  // namespace metricdb::pg
