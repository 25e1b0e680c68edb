// What every page has in common. docs/format.md specifies the bytes.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>

#include "base/error.h"

namespace metricdb {

inline constexpr size_t kPageBytes = 8192;

using BlockId = uint32_t;

// Names one use of a block. Blocks are reused but stamps are not, so a reader that follows an old
// reference finds out. Stamp 0 is no page.
struct PageRef {
  BlockId block = 0;
  uint32_t stamp = 0;

  explicit operator bool() const { return stamp != 0; }
  auto operator<=>(const PageRef&) const = default;
};

enum class PageKind : uint16_t {
  kMeta = 1,
  kFreeList,
  kBlobList,
  kBlobData,
  kNode,
  kCentre,
  kRegionHead,
  kCodes,
  kRows,
  kTags,
};

// A page is a struct that starts with this header and has a constant kKind.
struct PageHeader {
  std::array<uint8_t, 24> server{};  // PostgreSQL's page header, which the page store fills in
  uint32_t stamp = 0;
  uint16_t used = 0;  // bytes, from the start of the page; the rest reads as zeros
  PageKind kind{};
};
static_assert(sizeof(PageHeader) == 32);

// Thrown when a referenced block has another stamp or kind. For a reader it means that the tree has
// changed and the block was reused. Nothing changes under the writer lock, so there it is damage.
struct StalePage : Error {
  explicit StalePage(PageRef ref)
      : Error(corruption("Block " + std::to_string(ref.block) + " is not the page expected.")),
        ref(ref) {}

  PageRef ref;
};

}  // namespace metricdb
