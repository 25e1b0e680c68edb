#include <utility>

#include "pg/exec/operands.h"

#include "pg/planner/numbers.h"

extern "C" {

#include <optimizer/clauses.h>
#include <utils/datum.h>
}

namespace metricdb::pg {
namespace {

bool is_same_query(const QueryValue& a, const QueryValue& b) {
  if (a.type != b.type || a.is_first != b.is_first) return false;
  if (a.value == b.value) return true;
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(a.type, &length, &by_value);
  return datum_image_eq(a.value, b.value, by_value, length);
}

void narrow(DistanceRequest& request, const RangeSpec& range, Bound bound) {
  if (!has_radius(range.comparison)) {
    const double least = range.score.least_distance(range.comparison, bound);
    request.beyond = std::max(least, request.beyond.value_or(least));
    return;
  }
  const Radius radius = range.score.radius(range.comparison, bound);
  request.nan_in_range = radius.with_nan && (!request.radius || request.nan_in_range);
  request.radius = std::min(radius.value, request.radius.value_or(radius.value));
}

}  // namespace

Operands::Operands(CustomScanState* node)
    : Expressions(node),
      spec(unpack<ScanSpec>(plan_of(node).custom_private, kScanPart)[0]),
      searches(unpack<SearchSpec>(plan_of(node).custom_private, kSearchesPart)),
      keys(unpack<KeySpec>(plan_of(node).custom_private, kKeysPart)),
      ranges_(unpack<RangeSpec>(plan_of(node).custom_private, kRangesPart)),
      filters_(unpack<FilterSpec>(plan_of(node).custom_private, kFiltersPart)) {
  // The server has to know of a subquery before the node runs.
  for (Operand at = 0; at < list_length(plan_of(node).custom_exprs); ++at) {
    const bool is_only_shown = at == spec.range_clauses || at == spec.filter_clauses;
    if (!is_only_shown && contain_subplans(expression(at))) state_of(at);
  }
}

std::span<const ScanKeyData> Operands::filter_keys(const SearchSpec& search) {
  auto* first = static_cast<ScanKeyData*>(palloc0(search.filters.count * sizeof(ScanKeyData)));
  ScanKeyData* key = first;
  for (const FilterSpec& filter : search.filters.of(filters_)) {
    const NullableDatum value = evaluate(filter.value);
    key->sk_flags = filter.flags | (value.isnull ? SK_ISNULL : 0);
    key->sk_attno = filter.column;
    key->sk_strategy = filter.strategy;
    key->sk_subtype = filter.type;
    key->sk_collation = filter.collation;
    key++->sk_argument = value.value;
  }
  return {first, key};
}

DistanceRequest Operands::distance_request(const SearchSpec& search) {
  DistanceRequest request;
  Operand evaluated = kNoOperand;
  NullableDatum value{};
  const auto query_of = [&](const QuerySpec& query) -> std::optional<QueryValue> {
    if (std::exchange(evaluated, query.value) != query.value) value = evaluate(query.value);
    request.has_null_query = request.has_null_query || value.isnull;
    if (value.isnull) return {};
    return QueryValue{value.value, query.type, query.is_first};
  };

  const bool is_ordered = spec.order.is_ordered();
  if (is_ordered) request.query = query_of(spec.order.query);
  for (const RangeSpec& range : search.ranges.of(ranges_)) {
    const auto query = query_of(range.query);
    const NullableDatum bound = evaluate(range.bound);
    if (!query || bound.isnull) {
      request.has_null_range = true;
      break;
    }
    if (!is_ordered && !request.query) request.query = query;
    // Two parameters may turn out to differ. The executor's filter then does the work alone.
    if (request.query && is_same_query(*query, *request.query)) {
      narrow(request, range, to_bound(bound.value, range.bound_type));
    }
  }
  return request;
}

}  // namespace metricdb::pg
