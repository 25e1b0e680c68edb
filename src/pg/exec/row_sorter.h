// Sorts a scan's rows by its sort keys, within work_mem: rows that tie in distance, and all rows
// if the index is not used. Everything here may raise a server error.
#pragma once

#include "pg/exec/operands.h"
#include "pg/exec/table_reader.h"

extern "C" {
#include <utils/tuplesort.h>
}

namespace metricdb::pg {

class RowSorter {
 public:
  RowSorter(ScanState* scan, Operands& operands, TableReader& rows);

  // Only the first `bound` rows will be read, if it is given.
  void begin(std::optional<double> bound);
  void add_current_row();
  void sort();
  // The next row, projected, or null after the last and before begin().
  TupleTableSlot* next();
  // Of the row that next() returned.
  RowId id() const { return DatumGetInt64(output_->tts_values[id_column_]); }
  void end();

 private:
  ScanState* scan_;
  TableReader& rows_;
  std::span<const KeySpec> keys_;

  // A sorted tuple has the scan's output columns, if it carries them, then the keys that are not
  // among those, and the row's address.
  int carried_columns_ = 0;
  List* computed_keys_ = NIL;  // of ExprState
  int id_column_ = 0;
  AttrNumber* key_columns_;
  TupleTableSlot* input_;
  TupleTableSlot* output_;
  Tuplesortstate* sort_ = nullptr;
};

}  // namespace metricdb::pg
