#include <string_view>

#include "pg/planner/distance.h"
#include "pg/planner/guards.h"
#include "pg/planner/numbers.h"

extern "C" {
#include <optimizer/clauses.h>
#include <optimizer/paths.h>
#include <utils/fmgroids.h>
}

namespace metricdb::pg {
namespace {

// A function of another extension that computes a built-in class's distance.
struct Alias {
  std::string_view library;
  std::string_view symbol;
  std::string_view distance;  // the name of the class's support function 1
  int unit_costs = 0;         // arguments after the operands, which must all be 1
  bool capped = false;        // the last argument is a Measure's cap
  double scale = 1;
};

constexpr Alias kAliases[] = {
    {"fuzzystrmatch", "levenshtein", "metric_levenshtein"},
    {"fuzzystrmatch", "levenshtein_with_costs", "metric_levenshtein", 3},
    {"fuzzystrmatch", "levenshtein_less_equal", "metric_levenshtein", 0, true},
    {"fuzzystrmatch", "levenshtein_less_equal_with_costs", "metric_levenshtein", 3, true},
    {"vector", "inner_product", "vector_negative_inner_product", 0, false, -1},
    {"vector", "halfvec_inner_product", "halfvec_negative_inner_product", 0, false, -1},
};

// Casts of array elements that change no value.
constexpr Oid kWideningCasts[] = {F_FLOAT8_FLOAT4, F_INT4_INT2,    F_INT8_INT2,   F_INT8_INT4,
                                  F_NUMERIC_INT2,  F_NUMERIC_INT4, F_NUMERIC_INT8};

template <class T, size_t kSize>
bool is_among(const T& value, const T (&values)[kSize]) {
  return std::find(values, values + kSize, value) != values + kSize;
}

// A polymorphic distance casts the column when the query's elements are wider.
Node* without_widening(Node* operand) {
  auto* cast = METRICDB_AS(ArrayCoerceExpr, without_relabeling(operand));
  if (cast == nullptr) return operand;
  Node* element = without_relabeling(as_node(cast->elemexpr));
  const Call call = as_call(element);
  if (is_among(call.function, kWideningCasts)) {
    element = without_relabeling(argument(call.arguments, 0));
  }
  return IsA(element, CaseTestExpr) ? as_node(cast->arg) : operand;
}

bool is_column(const MetricIndex& index, Node* operand) {
  return match_index_to_operand(operand, index.column, index.info) ||
         (index.is_built_in() &&
          match_index_to_operand(without_widening(operand), index.column, index.info));
}

// Of the first two arguments, the one beside the column.
Node* beside_column(const MetricIndex& index, const List* arguments) {
  if (list_length(arguments) < 2) return nullptr;
  if (is_column(index, argument(arguments, 0))) return argument(arguments, 1);
  return is_column(index, argument(arguments, 1)) ? argument(arguments, 0) : nullptr;
}

// The x of x::bit(64), for a bigint.
Node* bigint_under_bits(Node* bits) {
  const Call cast = as_call(without_relabeling(bits));
  if (cast.function != F_BIT_INT8_INT4) return nullptr;
  const auto width = constant_number(argument(cast.arguments, 1));
  return width && width->value == 64 ? argument(cast.arguments, 0) : nullptr;
}

Node* bits_as_bigint(Node* bits) {
  if (Node* number = bigint_under_bits(bits)) return number;
  return as_node(makeFuncExpr(F_INT8_BIT, INT8OID, list_make1(bits), InvalidOid, InvalidOid,
                              COERCE_EXPLICIT_CAST));
}

// The query in the argument of bit_count: h # q, (h # q)::bit(64) or h::bit(64) # q.
Node* query_of_differing_bits(const MetricIndex& index, Node* bits) {
  if (const Call numbers = as_call(bigint_under_bits(bits)); numbers.function == F_INT8XOR) {
    return beside_column(index, numbers.arguments);
  }
  const Call call = as_call(without_relabeling(bits));
  if (call.function != F_BITXOR) return nullptr;
  for (const int side : {0, 1}) {
    Node* number = bigint_under_bits(argument(call.arguments, side));
    if (number != nullptr && is_column(index, number)) {
      return bits_as_bigint(argument(call.arguments, 1 - side));
    }
  }
  return beside_column(index, call.arguments);
}

const Alias* find_alias(const MetricIndex& index, Oid function) {
  char* path = nullptr;
  char* symbol = nullptr;
  fmgr_symbol(function, &path, &symbol);
  if (path == nullptr || symbol == nullptr) return nullptr;
  const char* slash = last_dir_separator(path);
  const std::string_view library = slash != nullptr ? slash + 1 : path;
  for (const Alias& alias : kAliases) {
    if (alias.library == library && alias.symbol == symbol &&
        alias.distance == get_func_name(index.distance)) {
      return &alias;
    }
  }
  return nullptr;
}

bool has_unit_costs(const Alias& alias, const List* arguments) {
  if (list_length(arguments) != 2 + alias.unit_costs + int{alias.capped}) return false;
  for (int i = 0; i < alias.unit_costs; ++i) {
    const auto cost = constant_number(argument(arguments, 2 + i));
    if (!cost || cost->value != 1) return false;
  }
  return true;
}

// A user's function may depend on the collation, and the index called it with its own.
bool collation_agrees(const MetricIndex& index, const Call& call) {
  const Oid indexed = index.info->indexcollations[index.column];
  return index.is_built_in() || !OidIsValid(indexed) || indexed == call.collation;
}

// Completes `measure` from its call. Leaves the query null if that is not the index's distance.
void match_call(const MetricIndex& index, Measure& measure) {
  const Call call = as_call(measure.call);
  if (call.function == F_BIT_COUNT_BIT) {
    if (index.traits->is_hamming) {
      measure.query = query_of_differing_bits(index, argument(call.arguments, 0));
    }
    return;
  }
  Node* query = beside_column(index, call.arguments);
  if (query == nullptr) return;
  measure.query_first = !index.traits->symmetric && query == argument(call.arguments, 0);
  if (list_member_oid(index.spellings, call.function)) {
    if (collation_agrees(index, call)) measure.query = query;
    return;
  }
  const Alias* alias = index.is_built_in() ? find_alias(index, call.function) : nullptr;
  if (alias == nullptr || !has_unit_costs(*alias, call.arguments)) return;
  measure.query = query;
  if (alias->capped) measure.cap = as_node(llast(call.arguments));
  measure.score.scale_distance(alias->scale);
}

}  // namespace

std::optional<Measure> match_measure(PlannerInfo* root, const MetricIndex& index,
                                     Node* expression) {
  const Arithmetic arithmetic = read_arithmetic(expression);
  if (!arithmetic.score.invertible()) return {};
  Measure measure{nullptr, arithmetic.score,  arithmetic.keeps_order, nullptr,
                  false,   arithmetic.operand};
  match_call(index, measure);
  if (measure.query == nullptr || !is_fixed_for_scan(root, index.table(), measure.query)) return {};
  return measure;
}

bool is_fixed_for_scan(PlannerInfo* root, const RelOptInfo* table, Node* expression) {
  if (IsA(expression, Const)) return true;
  // A sort key may also hold what only the nodes above a scan compute.
  return !bms_overlap(pull_varnos(root, expression), table->relids) &&
         !has_volatile_part(root, expression) && !expression_returns_set(expression) &&
         !contain_window_function(expression) && !contain_agg_clause(expression);
}

}  // namespace metricdb::pg
