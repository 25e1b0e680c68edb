#include "pg/am/temp_file.h"

extern "C" {
#include <utils/wait_event.h>
}

namespace metricdb::pg {

ServerFile::~ServerFile() {
  if (std::uncaught_exceptions() == 0) FileClose(file_);
}

void ServerFile::write(uint64_t offset, Bytes bytes) {
  transfer(offset, const_cast<uint8_t*>(bytes.data()), bytes.size(), true);
}

void ServerFile::read(uint64_t offset, std::span<uint8_t> to) {
  transfer(offset, to.data(), to.size(), false);
}

void ServerFile::transfer(uint64_t offset, uint8_t* bytes, size_t size, bool is_write) const {
  constexpr size_t kMostAtOnce = size_t{16} << 20;
  call_server([&] {
    for (size_t done = 0; done < size;) {
      CHECK_FOR_INTERRUPTS();
      char* at = reinterpret_cast<char*>(bytes + done);
      const int count = static_cast<int>(std::min(size - done, kMostAtOnce));
      const auto place = static_cast<off_t>(offset + done);
      const auto moved = is_write ? FileWrite(file_, at, count, place, WAIT_EVENT_BUFFILE_WRITE)
                                  : FileRead(file_, at, count, place, WAIT_EVENT_BUFFILE_READ);
      if (moved <= 0) {
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not %s temporary file \"%s\": %m", is_write ? "write" : "read",
                       FilePathName(file_)));
      }
      done += moved;
    }
  });
}

}  // namespace metricdb::pg
