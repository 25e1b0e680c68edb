// Reads a table's visible rows into a scan's slot, and tests the scan's conditions on them.
// Everything here may raise a server error.
#pragma once

#include "base/row_id.h"

// The core's headers come first.
#include "pg/planner/nodes.h"

extern "C" {
#include <access/tableam.h>
#include <nodes/execnodes.h>
}

namespace metricdb::pg {

class TableReader {
 public:
  // Gives `scan` a slot for the table's own rows, and its conditions in two parts: the first
  // `leading_quals`, and the rest.
  TableReader(ScanState* scan, int leading_quals);
  void restart();
  void close();

  Relation table() const { return scan_->ss_currentRelation; }
  BlockNumber pages();
  Snapshot snapshot() const { return scan_->ps.state->es_snapshot; }

  // These return false if there is no visible row.

  // By the address that an index holds, which is the first of a HOT chain.
  bool fetch_indexed(RowId id);
  bool fetch_next_of_table();
  // The draws from 0 to any number are spread evenly over the table, and are always the same, so
  // that their pages stay cached.
  bool fetch_random(int draw, double table_rows);

  // Fetches a row that is known to be visible, by the address of that version, as id() gives it.
  void fetch_again(RowId id);
  // Returns the node's output for such a row.
  TupleTableSlot* project(RowId id);

  // Gives the slot such a row's address and no values, which is all that WHERE CURRENT OF reads.
  void stand_on(RowId id);

  // True if the visibility map vouches for the row's page.
  bool is_on_visible_page(RowId id);

  // The row in the slot.
  RowId id() const;
  bool passes_leading_quals();
  bool passes_quals();

 private:
  ScanState* scan_;
  ExprState* leading_quals_;
  IndexFetchTableData* index_fetch_ = nullptr;
  TableScanDesc table_scan_ = nullptr;
  Buffer visibility_map_ = InvalidBuffer;
  BlockNumber pages_ = InvalidBlockNumber;  // found when first needed
};

}  // namespace metricdb::pg
