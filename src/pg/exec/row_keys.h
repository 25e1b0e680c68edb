// The sort or group keys of the row in a scan's slot, and what is decided by them.
// Everything here may raise a server error.
#pragma once

#include "pg/exec/expressions.h"

extern "C" {
#include <utils/sortsupport.h>
}

namespace metricdb::pg {

class RowKeys {
 public:
  RowKeys(Expressions& expressions, std::span<const KeySpec> keys);

  // Valid until the next row is tested.
  const NullableDatum* of_current_row();
  // A copy in `memory`.
  const NullableDatum* copy(const NullableDatum* values, MemoryContext memory) const;
  int compare(const NullableDatum* a, const NullableDatum* b) const;

 private:
  struct Key {
    ExprState* expression;
    SortSupportData order;
    int16 length;
    bool by_value;
  };

  std::span<Key> keys_;
  NullableDatum* values_;
  ExprContext* context_;
};

// Finds where the rows that tie with one row end, among rows that come in order.
class TieFinder {
 public:
  TieFinder(Expressions& expressions, const KeySpec& score) : score_(expressions, {&score, 1}) {}

  void remember_current_row(MemoryContext memory) {
    remembered_ = score_.copy(score_.of_current_row(), memory);
  }
  bool current_row_ties() { return score_.compare(score_.of_current_row(), remembered_) == 0; }

 private:
  RowKeys score_;
  const NullableDatum* remembered_ = nullptr;
};

// Ends a scan after the first row of its kth group, and the rows that tie with that one.
class GroupLimit {
 public:
  GroupLimit(Expressions& expressions, const KeySpec& score, std::span<const KeySpec> group_keys)
      : group_keys_(expressions, group_keys),
        has_group_keys_(!group_keys.empty()),
        ties_(expressions, score) {}

  // What it keeps of the groups goes into `memory`.
  void begin(double groups, MemoryContext memory);
  // Called for each row, in order.
  bool admits_current_row();

 private:
  bool starts_group();

  RowKeys group_keys_;
  bool has_group_keys_;
  TieFinder ties_;
  MemoryContext memory_ = nullptr;
  double groups_left_ = 0;
  List* groups_ = NIL;  // their keys, sorted
};

}  // namespace metricdb::pg
