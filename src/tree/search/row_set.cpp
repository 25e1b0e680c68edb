#include "tree/search/row_set.h"

namespace metricdb {
namespace {

constexpr unsigned kFirstSizeBits = 6;

}  // namespace

RowSet::RowSet(Host& host)
    : words_(size_t{1} << kFirstSizeBits, host), hash_shift_(64 - kFirstSizeBits) {}

void RowSet::add(RowId id) {
  Word& word = words_[place_of(id / kWordBits)];
  used_ += word.bits == 0 ? 1 : 0;
  word = {id / kWordBits, word.bits | uint64_t{1} << id % kWordBits};
  if (2 * used_ > words_.size()) grow();
}

void RowSet::add_range(RowId first, size_t count) {
  for (RowId id = first; id < first + count; ++id) add(id);
}

void RowSet::grow() {
  Vector<Word> old(2 * words_.size(), words_.get_allocator());
  old.swap(words_);
  --hash_shift_;
  for (const Word& word : old) {
    if (word.bits != 0) words_[place_of(word.number)] = word;
  }
}

}  // namespace metricdb
