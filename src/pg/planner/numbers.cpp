#include <string_view>
#include <utility>

#include "pg/planner/numbers.h"

extern "C" {
#include <access/transam.h>
#include <utils/builtins.h>
#include <utils/numeric.h>
}

namespace metricdb::pg {
namespace {

// Generous enough for the casts to numeric, which keep 15 digits of a double and 6 of a real.
constexpr Rounding kDoubleRounding{1e-13, 1e-300};
constexpr Rounding kRealRounding{1e-4, 1e-37};
constexpr Rounding kIntegerRounding{1e-13, 1};

// The name of a built-in operator over numbers; otherwise empty.
std::string_view number_operator(Node* node) {
  auto* op = METRICDB_AS(OpExpr, node);
  if (op == nullptr || op->opno >= FirstGenbkiObjectId) return {};
  for (Node* operand : Each<Node>(op->args)) {
    if (!is_number_type(exprType(operand))) return {};
  }
  return get_opname(op->opno);
}

Node* operand_of_number_cast(Node* node) {
  auto* cast = METRICDB_AS(FuncExpr, node);
  if (cast == nullptr || cast->funcid >= FirstGenbkiObjectId || list_length(cast->args) != 1 ||
      (cast->funcformat != COERCE_EXPLICIT_CAST && cast->funcformat != COERCE_IMPLICIT_CAST)) {
    return nullptr;
  }
  Node* operand = argument(cast->args, 0);
  return is_number_type(cast->funcresulttype) && is_number_type(exprType(operand)) ? operand
                                                                                   : nullptr;
}

void apply_cast(Score& score, Oid from, Oid to) {
  if (to != FLOAT4OID && (is_integer_type(from) || (from == FLOAT4OID && to == FLOAT8OID))) return;
  if (from == FLOAT4OID || to == FLOAT4OID) score.round(kRealRounding);
  score.round(is_integer_type(to) ? kIntegerRounding : kDoubleRounding);
}

Arithmetic plain(Node* expression) {
  return {expression, Score(is_integer_type(exprType(expression)))};
}

Arithmetic read_operator(OpExpr* op, char symbol) {
  const bool unary = list_length(op->args) == 1;
  const auto left = unary ? Bound{0, true} : constant_number(argument(op->args, 0));
  const auto right = constant_number(as_node(llast(op->args)));
  if (left.has_value() == right.has_value() || (symbol == '/' && left)) return plain(as_node(op));

  Arithmetic result = read_arithmetic(as_node(left ? llast(op->args) : linitial(op->args)));
  const double constant = left.value_or(right.value_or(Bound{})).value;
  const Rounding rounding = op->opresulttype == FLOAT4OID ? kRealRounding : kDoubleRounding;
  Score& score = result.score;
  if (symbol == '+' || symbol == '-') {
    if (symbol == '-' && left) score.multiply(-1);
    score.add(symbol == '-' && right ? -constant : constant, rounding);
  } else if (symbol == '*') {
    score.multiply(constant);
    score.round(rounding);
  } else {
    // A numeric quotient's digits depend on its operands, and a shift can bring those too close.
    if (op->opresulttype == NUMERICOID && score.shifted()) result.keeps_order = false;
    score.multiply(1 / constant);
    score.round(is_integer_type(op->opresulttype) ? kIntegerRounding : rounding);
  }
  return result;
}

}  // namespace

bool is_integer_type(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

bool is_number_type(Oid type) {
  return is_integer_type(type) || type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID;
}

Bound to_bound(Datum value, Oid type) {
  switch (type) {
    case INT2OID:
      return {static_cast<double>(DatumGetInt16(value)), true};
    case INT4OID:
      return {static_cast<double>(DatumGetInt32(value)), true};
    case INT8OID:
      return {static_cast<double>(DatumGetInt64(value)), true};
    case FLOAT4OID:
      return {DatumGetFloat4(value), true};
    case FLOAT8OID:
      return {DatumGetFloat8(value), true};
    default:
      break;
  }
  // Only whole numbers matter: a numeric just above one must not pass for it.
  const double number = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
  const bool exact =
      number != std::floor(number) ||
      (std::abs(number) < PG_INT32_MAX &&
       DatumGetBool(DirectFunctionCall2(
           numeric_eq, value, NumericGetDatum(int64_to_numeric(static_cast<int64>(number))))));
  return {number, exact};
}

std::optional<Bound> constant_number(Node* node) {
  auto* constant = METRICDB_AS(Const, without_relabeling(node));
  if (constant == nullptr || constant->constisnull || !is_number_type(exprType(node))) return {};
  return to_bound(constant->constvalue, exprType(node));
}

Arithmetic read_arithmetic(Node* expression) {
  check_stack_depth();
  if (auto* relabel = METRICDB_AS(RelabelType, expression);
      relabel != nullptr &&
      getBaseType(exprType(as_node(relabel->arg))) == getBaseType(relabel->resulttype)) {
    return read_arithmetic(as_node(relabel->arg));
  }
  if (Node* operand = operand_of_number_cast(expression)) {
    Arithmetic result = read_arithmetic(operand);
    apply_cast(result.score, exprType(operand), exprType(expression));
    return result;
  }
  const std::string_view name = number_operator(expression);
  if (name == "+" || name == "-" || name == "*" || name == "/") {
    return read_operator(castNode(OpExpr, expression), name[0]);
  }
  return plain(expression);
}

std::optional<Comparison> read_comparison(Node* clause) {
  static constexpr std::pair<std::string_view, Comparison> kComparisons[] = {
      {"<", Comparison::kBelow},    {"<=", Comparison::kAtMost}, {"=", Comparison::kEqual},
      {">=", Comparison::kAtLeast}, {">", Comparison::kAbove},
  };
  const std::string_view name = number_operator(clause);
  for (const auto& [symbol, comparison] : kComparisons) {
    if (name == symbol) return comparison;
  }
  return {};
}

}  // namespace metricdb::pg
