#include "pg/exec/expressions.h"

#include "pg/planner/numbers.h"

extern "C" {
#include <executor/executor.h>
}

namespace metricdb::pg {

Expressions::Expressions(CustomScanState* node)
    : node_(node),
      states_(static_cast<ExprState**>(
          palloc0(list_length(plan_of(node).custom_exprs) * sizeof(void*)))) {}

ExprState* Expressions::state_of(Operand operand) {
  if (states_[operand] == nullptr) {
    MemoryContext caller = MemoryContextSwitchTo(node_->ss.ps.state->es_query_cxt);
    states_[operand] = ExecInitExpr(as_expr(expression(operand)), &node_->ss.ps);
    MemoryContextSwitchTo(caller);
  }
  return states_[operand];
}

NullableDatum Expressions::evaluate(Operand operand) {
  if (operand == kNoOperand) return {0, true};
  if (auto* constant = METRICDB_AS(Const, expression(operand))) {
    return {constant->constvalue, constant->constisnull};
  }
  NullableDatum result{};
  result.value = ExecEvalExpr(state_of(operand), context(), &result.isnull);
  return result;
}

bool Expressions::holds(Operand condition) {
  if (condition == kNoOperand) return true;
  const NullableDatum result = evaluate(condition);
  return !result.isnull && DatumGetBool(result.value);
}

std::optional<double> Expressions::row_count(Operand limit, Operand offset) {
  const auto count = [&](Operand operand) -> std::optional<double> {
    const NullableDatum result = evaluate(operand);
    if (result.isnull) return {};
    return std::max(to_bound(result.value, exprType(expression(operand))).value, 0.0);
  };
  const auto rows = count(limit);
  return rows ? std::optional(*rows + count(offset).value_or(0)) : std::nullopt;
}

}  // namespace metricdb::pg
