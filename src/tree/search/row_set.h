// A set of row ids, such as another index has found.
//
// It is a hash table of 64-bit words, each a bitmap of 64 consecutive ids. The rows of a table's
// page have consecutive ids, so a page takes a word or a few, however many of its rows are members.
//
// In the server, add the addresses as the other index gives them. Every index lists an updated row
// under the root of its HOT chain, which need not be the address of the visible version.
#pragma once

#include "base/host.h"
#include "base/row_id.h"

namespace metricdb {

class RowSet {
 public:
  explicit RowSet(Host& host);

  // In any order.
  void add(RowId id);
  // For a page whose rows are not known one by one.
  void add_range(RowId first, size_t count);

  bool contains(RowId id) const {
    return (words_[place_of(id / kWordBits)].bits >> id % kWordBits & 1) != 0;
  }

  size_t memory_bytes() const { return words_.size() * sizeof(Word); }

 private:
  static constexpr size_t kWordBits = 64;

  struct Word {
    uint64_t number = 0;
    uint64_t bits = 0;  // none in a free place
  };

  // Where the word is, or else where it would go: Fibonacci hashing with linear probing.
  size_t place_of(uint64_t number) const {
    size_t at = number * 0x9e3779b97f4a7c15 >> hash_shift_;
    while (words_[at].bits != 0 && words_[at].number != number) at = (at + 1) & (words_.size() - 1);
    return at;
  }

  void grow();

  Vector<Word> words_;  // a power of two, at most half in use
  size_t used_ = 0;
  unsigned hash_shift_;
};

}  // namespace metricdb
