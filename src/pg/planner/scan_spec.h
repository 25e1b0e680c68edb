// What the planner tells the executor's two nodes.
//
// The server copies and serialises plans, so a node's description is made of its own node types.
// Expressions are listed in custom_exprs. The rest is plain data, held in bytea constants in
// custom_private, and names an expression by its position in that list.
#pragma once

#include <span>

#include "pg/planner/nodes.h"
#include "pg/planner/score.h"
#include "pg/planner/work.h"

namespace metricdb::pg {

inline constexpr const char* kScanNodeName = "MetricScan";
inline constexpr const char* kJoinNodeName = "MetricJoinSearch";

// A position in custom_exprs.
using Operand = int;
inline constexpr Operand kNoOperand = -1;

// Consecutive items of one of a scan's arrays.
struct Slice {
  int first = 0;
  int count = 0;

  template <class T>
  std::span<const T> of(std::span<const T> items) const {
    return items.subspan(first, count);
  }
};

// The value that distances are measured from.
struct QuerySpec {
  Operand value = kNoOperand;
  Oid type = InvalidOid;
  bool is_first = false;  // the SQL has it as the first argument of a distance that may care
};

// score(distance(key, query)) compared with a bound.
struct RangeSpec {
  QuerySpec query;
  Score score;
  Comparison comparison;
  Operand bound;
  Oid bound_type;
};

// A condition on a filter column, as the fields of its ScanKey.
struct FilterSpec {
  AttrNumber column;  // from 1
  uint16 strategy;
  int flags;
  Oid type;
  Oid collation;
  Operand value;  // none for IS NULL
};

// One search of one index. A scan has one for each arm of an OR, and otherwise just one.
struct SearchSpec {
  Oid index;
  Slice ranges;
  Slice filters;
  SearchCost cost;
  double expected_rows;  // within the ranges
};

// An expression to sort or to group by.
struct KeySpec {
  Operand value;
  Oid sort_operator;
  Oid collation;
  bool nulls_first;
};

// What LIMIT plus OFFSET, k, means to the node that returns the rows.
enum class LimitKind : uint8_t {
  kHint,    // about k rows will be fetched, but it may be any number
  kRows,    // at most k will be
  kGroups,  // only the first k groups matter, and the rows that tie with the last one's best
};

// How the table is read if the metric index is not used, or is given up.
enum class Alternative : uint8_t {
  kTable,     // the node scans it
  kIndex,     // its child plan uses another index
  kParallel,  // its child plan scans it with workers
};

struct OrderSpec {
  QuerySpec query;   // has no value if the scan is not ordered
  Slice sort_keys;   // the first is a score of the distance
  Slice group_keys;  // for kGroups; with none, each row is a group
  Operand limit = kNoOperand;
  Operand offset = kNoOperand;
  LimitKind limit_kind = LimitKind::kHint;
  double planned_results = 0;  // stands in for a LIMIT that the scan is not given; 0 if unknown
  bool claims_order = false;   // false under GROUP BY, which needs only the right rows
  bool nan_and_null_first = false;  // NULL, NaN, then numbers upwards; otherwise numbers, NaN, NULL
  bool misplaces_nulls = false;     // the index serves only while it holds no NULL key
  bool may_approximate = false;

  // The first batch has so many rows for each result, and then some, to cover groups and ties.
  double rows_per_result = 1;
  double extra_rows = 0;

  bool is_ordered() const { return query.value != kNoOperand; }
  double rows_for(double results) const { return results * rows_per_result + extra_rows; }
};

struct ScanSpec {
  OrderSpec order;
  Operand range_clauses = kNoOperand;   // as the query wrote them
  Operand filter_clauses = kNoOperand;  // likewise
  Operand guard = kNoOperand;  // conditions of a join that come before anything is evaluated

  int leading_quals = 0;  // of the node's conditions, how many come before its first range
  // An operand may raise an error that a sequential scan would not reach. So it is evaluated only
  // once some row has passed the leading conditions.
  bool needs_witness = false;

  bool has_other_conditions = false;  // which the index does not decide
  bool is_volatile = false;           // so no row may be tested twice
  bool hides_work = false;            // row security or a security barrier applies
  bool may_give_up = false;           // false if the alternative is disabled by a setting

  bool serves_join = false;  // a MetricJoinSearch steers the scan, and has the alternative
                             // A range leaves too few rows of that node's sample to tell anything.
                             // It is tested all the same if
  // it, or what follows it, may be what keeps a row from the joins' conditions.
  bool samples_with_ranges = false;
  Alternative alternative = Alternative::kTable;
  bool child_sorts = false;  // and returns only the first LIMIT plus OFFSET rows
  int processes = 1;         // that share the alternative's work
  double table_rows = 0;
  double table_pages = 0;
  RowTimes row_times{};
};

// The order of a MetricScan's custom_private.
enum ScanPart { kScanPart, kSearchesPart, kRangesPart, kFiltersPart, kKeysPart };

// A MetricJoinSearch's custom_private is this and its KeySpec array. Its children are the plan that
// starts with a search, and the other plan, which does without.
struct JoinSpec {
  double least_alternative_time;  // what the other plan takes even if no row passes
  double full_alternative_time;   // what it takes if any does, before measuring those
  double join_row_time;           // what the joins spend on one row of the search
  int processes;                  // that share the other plan's work

  LimitKind limit_kind = LimitKind::kHint;  // for a range, all of whose rows are returned
  Operand limit = kNoOperand;
  Operand offset = kNoOperand;
  Slice score;
  Slice group_keys;
};

// The items start after a header that keeps them aligned.
template <class T>
Const* pack(std::span<const T> items) {
  static_assert(std::is_trivially_copyable_v<T>);
  const size_t bytes = MAXIMUM_ALIGNOF + items.size_bytes();
  auto* packed = static_cast<char*>(palloc0(bytes));
  SET_VARSIZE(packed, bytes);
  std::ranges::copy(items, reinterpret_cast<T*>(packed + MAXIMUM_ALIGNOF));
  return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(packed), false, false);
}

template <class T>
std::span<T> unpack(const List* parts, int position) {
  char* packed = DatumGetPointer(list_nth_node(Const, parts, position)->constvalue);
  return {reinterpret_cast<T*>(packed + MAXIMUM_ALIGNOF),
          (VARSIZE(packed) - MAXIMUM_ALIGNOF) / sizeof(T)};
}

}  // namespace metricdb::pg
