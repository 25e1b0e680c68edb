// Splits text into characters. In every server encoding, a character's first byte gives its length.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.h"

namespace metricdb {

// A character's number is its bytes read as a big-endian integer, so it is below 256 for a single
// byte. Models store this struct, so it must be safe with damaged contents, and with invalid text.
struct Charset {
  static Charset utf8() {
    Charset charset;
    for (size_t lead = 0xc0; lead < 0xf8; ++lead) {
      charset.trailing[lead - 0x80] = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    }
    return charset;
  }

  // True if every character of `text` is one byte.
  bool is_narrow(Bytes text) const {
    uint64_t seen = 0;
    size_t at = 0;
    for (; at + 8 <= text.size(); at += 8) seen |= load<uint64_t>(text.data() + at);
    for (; at < text.size(); ++at) seen |= text[at];
    return (seen & 0x8080808080808080) == 0 || trailing == Charset{}.trailing;
  }

  template <class Visit>
  void for_each(Bytes text, Visit visit) const {
    for (size_t at = 0; at < text.size();) {
      uint32_t character = text[at++];
      if (character >= 0x80) {
        const size_t end = std::min(at + trailing[character - 0x80], text.size());
        for (; at < end; ++at) character = character << 8 | text[at];
      }
      visit(character);
    }
  }

  // How many bytes follow each first byte from 0x80 up. All zero in a single-byte encoding.
  std::array<uint8_t, 128> trailing{};
};

}  // namespace metricdb
