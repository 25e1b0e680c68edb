// The custom_exprs of a node. Values are allocated in the current memory context, and everything
// here may raise a server error.
#pragma once

#include <optional>

#include "pg/planner/scan_spec.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace metricdb::pg {

inline const CustomScan& plan_of(const CustomScanState* node) {
  return *castNode(CustomScan, node->ss.ps.plan);
}

class Expressions {
 public:
  explicit Expressions(CustomScanState* node);

  ExprContext* context() const { return node_->ss.ps.ps_ExprContext; }
  Node* expression(Operand operand) const { return argument(plan_of(node_).custom_exprs, operand); }
  ExprState* state_of(Operand operand);

  // NULL for kNoOperand.
  NullableDatum evaluate(Operand operand);
  // True for kNoOperand.
  bool holds(Operand condition);
  // LIMIT plus OFFSET. Nothing if there is no limit.
  std::optional<double> row_count(Operand limit, Operand offset);

 private:
  CustomScanState* node_;
  ExprState** states_;  // made when first needed
};

}  // namespace metricdb::pg
