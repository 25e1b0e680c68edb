#include "pg/am/temp_file.h"

namespace metricdb::pg {

ServerFile::~ServerFile() {
  if (std::uncaught_exceptions() == 0) BufFileClose(file_);
}

void ServerFile::write(uint64_t offset, Bytes bytes) {
  call_server([&] {
    seek(offset);
    BufFileWrite(file_, const_cast<uint8_t*>(bytes.data()), bytes.size());
    // Any read flushes the buffer. A full disk must raise its error here, not in the destructor.
    std::ignore = BufFileRead(file_, nullptr, 0);
  });
}

void ServerFile::read(uint64_t offset, std::span<uint8_t> to) {
  call_server([&] {
    seek(offset);
    if (BufFileRead(file_, to.data(), to.size()) != to.size()) {
      ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("unexpected end of temporary file"));
    }
  });
}

// A BufFile is a series of 1 GB segments. An offset past the first one carries into the later ones.
void ServerFile::seek(uint64_t offset) {
  CHECK_FOR_INTERRUPTS();
  if (BufFileSeek(file_, 0, static_cast<off_t>(offset), SEEK_SET) != 0) {
    ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("could not seek in temporary file"));
  }
}

}  // namespace metricdb::pg
