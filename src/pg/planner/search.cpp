#include "pg/planner/search.h"

#include "pg/bridge/errors.h"
#include "pg/planner/numbers.h"
#include "pg/planner/planner.h"

extern "C" {
#include <catalog/pg_proc.h>
#include <utils/builtins.h>
#include <utils/datum.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {
namespace {

// A value of type metric_search. A query that is passed by reference follows it.
struct alignas(MAXIMUM_ALIGNOF) Search {
  int32 varlena_header;

  // From the planner.
  bool ordered;
  Score score;
  Comparison comparison;
  OrderedSearch order;
  Oid bound_type;
  Oid query_type;
  int16 query_length;
  bool query_by_value;
  bool query_first;

  // From the executor.
  bool has_query;
  Datum query_value;
  Radius ball;
  double results;
  bool limit_known;

  Datum query() const { return query_by_value ? query_value : PointerGetDatum(this + 1); }
};

Search* new_search(const Measure& measure) {
  auto* search = static_cast<Search*>(palloc0(sizeof(Search)));
  SET_VARSIZE(search, sizeof(Search));
  search->score = measure.score;
  search->query_first = measure.query_first;
  search->query_type = getBaseType(exprType(measure.query));
  get_typlenbyval(search->query_type, &search->query_length, &search->query_by_value);
  return search;
}

// column OP constructor(arguments, search)
Expr* make_key(const MetricIndex& index, Oid op, Oid result_type, const char* constructor,
               std::initializer_list<Oid> parameters, List* arguments, Search* search) {
  Oid left_type = InvalidOid;
  Oid search_type = InvalidOid;
  op_input_types(op, &left_type, &search_type);
  const Oid op_function = get_opcode(op);

  Oid types[FUNC_MAX_ARGS];
  *std::copy(parameters.begin(), parameters.end(), types) = search_type;
  const Oid function = GetSysCacheOid3(
      PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(constructor),
      PointerGetDatum(buildoidvector(types, static_cast<int>(parameters.size()) + 1)),
      ObjectIdGetDatum(get_func_namespace(op_function)));
  if (!OidIsValid(function)) elog(ERROR, "function %s of metricdb is missing", constructor);

  arguments = lappend(
      arguments, makeConst(search_type, -1, InvalidOid, -1, PointerGetDatum(search), false, false));
  FuncExpr* value =
      makeFuncExpr(function, search_type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
  Expr* key = make_opclause(op, result_type, false, as_expr(index.key(index.column)),
                            as_expr(value), InvalidOid, index.info->indexcollations[index.column]);
  castNode(OpExpr, key)->opfuncid = op_function;
  return key;
}

Node* or_null_count(Node* count) {
  return count != nullptr ? count : as_node(makeNullConst(INT8OID, -1, InvalidOid));
}

Search* search_in(Datum value) { return reinterpret_cast<Search*>(DatumGetPointer(value)); }

[[noreturn]] void refuse_direct_use() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("type metric_search is internal to metric index scans"),
          errhint("Compare a distance with a radius, or order by it."));
  pg_unreachable();
}

// The call's last argument with its first, the query, detoasted and appended.
Search* search_with_query(FunctionCallInfo fcinfo) {
  const int last = PG_NARGS() - 1;
  if (PG_ARGISNULL(last)) refuse_direct_use();
  const Search& planned = *search_in(PG_GETARG_DATUM(last));

  Datum query = PG_GETARG_DATUM(0);
  size_t query_bytes = 0;
  if (!PG_ARGISNULL(0) && !planned.query_by_value) {
    if (planned.query_length == -1) query = PointerGetDatum(PG_DETOAST_DATUM(query));
    query_bytes = datumGetSize(query, false, planned.query_length);
  }
  auto* search = static_cast<Search*>(palloc(sizeof(Search) + query_bytes));
  *search = planned;
  SET_VARSIZE(search, sizeof(Search) + query_bytes);
  search->has_query = !PG_ARGISNULL(0);
  search->query_value = query;
  if (query_bytes > 0) memcpy(static_cast<void*>(search + 1), DatumGetPointer(query), query_bytes);
  return search;
}

bool same_query(const Search& a, const Search& b) {
  return a.has_query && b.has_query && a.query_type == b.query_type &&
         a.query_first == b.query_first &&
         datumIsEqual(a.query(), b.query(), a.query_by_value, a.query_length);
}

void decode_order(const Search& search, DistanceRequest& request) {
  request.ordered = true;
  request.nan_and_null_first = search.order.nan_and_null_first;
  request.may_approximate = search.order.may_approximate && search.limit_known;
  request.expected_rows =
      static_cast<uint64_t>(std::min(std::ceil(search.order.expected_rows(search.results)), 1e15));
}

void decode_range(const Radius& ball, DistanceRequest& request) {
  request.nan_in_range = ball.with_nan && (!request.radius || request.nan_in_range);
  request.radius = std::min(ball.radius, request.radius.value_or(ball.radius));
}

}  // namespace

Expr* make_range_key(const MetricIndex& index, const Measure& measure, Comparison comparison,
                     Node* bound) {
  Search* search = new_search(measure);
  search->comparison = comparison;
  search->bound_type = exprType(bound);
  return make_key(index, index.within_operator, BOOLOID, "metric_within", {ANYOID, ANYOID},
                  list_make2(measure.query, bound), search);
}

Expr* make_order_key(const MetricIndex& index, const Measure& measure, Node* limit, Node* offset,
                     Oid sort_type, const OrderedSearch& order) {
  Search* search = new_search(measure);
  search->ordered = true;
  search->order = order;
  return make_key(index, index.order_operator, sort_type, "metric_nearest",
                  {ANYOID, INT8OID, INT8OID},
                  list_make3(measure.query, or_null_count(limit), or_null_count(offset)), search);
}

OrderedSearch& search_of_order_key(Node* key) {
  Node* value = argument(as_call(key).arguments, 1);
  const Call constructor = as_call(value);
  auto* search =
      constructor.arguments != NIL ? METRICDB_AS(Const, llast(constructor.arguments)) : nullptr;
  // The server makes a path of its own if a query names the operator.
  if (search == nullptr || search->constisnull || search->consttype != exprType(value))
    refuse_direct_use();
  return search_in(search->constvalue)->order;
}

// The key's function is never called, so its private pointer is free.
void attach_budget(ScanKey order_key, RowBudget* budget) { order_key->sk_func.fn_extra = budget; }

DistanceRequest decode_distance_request(IndexScanDesc scan) {
  DistanceRequest request;
  const Search* first = nullptr;
  if (scan->numberOfOrderBys > 0) {
    if ((scan->orderByData[0].sk_flags & SK_ISNULL) != 0) refuse_direct_use();
    first = search_in(scan->orderByData[0].sk_argument);
    decode_order(*first, request);
    request.budget = static_cast<RowBudget*>(scan->orderByData[0].sk_func.fn_extra);
  }
  for (const ScanKeyData& key : std::span(scan->keyData, scan->numberOfKeys)) {
    if (key.sk_strategy == kEqualStrategy) continue;
    if ((key.sk_flags & SK_ISNULL) != 0) {
      request.impossible = true;
      continue;
    }
    const Search* search = search_in(key.sk_argument);
    if (first == nullptr) first = search;
    // Two parameters may turn out to differ. The executor's filter then does the work alone.
    if (search == first || same_query(*search, *first)) decode_range(search->ball, request);
  }
  if (first != nullptr && first->has_query) {
    request.query = {first->query(), first->query_type};
    request.query_first = first->query_first;
  }
  return request;
}

}  // namespace metricdb::pg

using metricdb::pg::Search;

METRICDB_C_FUNCTION(metricdb_within) {
  Search* search = metricdb::pg::search_with_query(fcinfo);
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_NULL();
  search->ball = search->score.ball(search->comparison,
                                    metricdb::pg::to_bound(PG_GETARG_DATUM(1), search->bound_type));
  PG_RETURN_POINTER(search);
}

METRICDB_C_FUNCTION(metricdb_nearest) {
  Search* search = metricdb::pg::search_with_query(fcinfo);
  const auto count = [&](int position) {
    return PG_ARGISNULL(position) ? 0
                                  : std::max(static_cast<double>(PG_GETARG_INT64(position)), 0.);
  };
  search->limit_known = !PG_ARGISNULL(1);
  search->results = search->limit_known ? count(1) + count(2) : search->order.planned_results;
  PG_RETURN_POINTER(search);
}

// The executor may recheck an index condition, but the user's own condition follows as a filter.
METRICDB_C_FUNCTION(metricdb_search_recheck) { PG_RETURN_BOOL(!PG_ARGISNULL(1)); }

METRICDB_C_FUNCTION(metricdb_search_refuse) { metricdb::pg::refuse_direct_use(); }

// What EXPLAIN shows.
METRICDB_C_FUNCTION(metricdb_search_out) {
  const Search& search = *metricdb::pg::search_in(PG_GETARG_DATUM(0));
  const char* text = "ascending";
  if (!search.ordered) {
    text = search.score.is_distance() ? "distance" : "score";
  } else if (search.order.nan_and_null_first) {
    text = "NULL and NaN first";
  }
  PG_RETURN_CSTRING(pstrdup(text));
}
