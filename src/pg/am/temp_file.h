// A build's temporary files, which are the server's BufFiles.
#pragma once

#include "tree/build/team.h"

// The core's headers come first.
#include "pg/bridge/memory.h"

extern "C" {
#include <storage/buffile.h>
}

namespace metricdb::pg {

// Closes the file when it is destroyed. After an error the server does that instead.
class ServerFile : public TempFile {
 public:
  // `open` calls the server to create or open the BufFile.
  template <class Open>
  ServerFile(ContextHost& host, Open open) {
    // During the table's scan the current context lasts for only one row.
    const ContextSwitch in_host(host.context());
    file_ = call_server(open);
  }
  ServerFile(const ServerFile&) = delete;
  ServerFile& operator=(const ServerFile&) = delete;
  ~ServerFile() override;

  // Other processes can read the bytes as soon as this returns.
  void write(uint64_t offset, Bytes bytes) override;
  void read(uint64_t offset, std::span<uint8_t> to) override;

 private:
  void seek(uint64_t offset);

  BufFile* file_;
};

}  // namespace metricdb::pg
