// The server's six numeric types: their values as doubles, and arithmetic on them as scores.
#pragma once

#include <optional>

#include "pg/planner/nodes.h"
#include "pg/planner/score.h"

namespace metricdb::pg {

bool is_integer_type(Oid type);
bool is_number_type(Oid type);

// Requires is_number_type(type).
Bound to_bound(Datum value, Oid type);

// The value of a constant that is a number and not NULL.
std::optional<Bound> constant_number(Node* node);

// An expression, as a score of the innermost operand that is not a constant.
struct Arithmetic {
  Node* operand;
  Score score;
  bool keeps_order = true;  // false if two close values might swap places
};
Arithmetic read_arithmetic(Node* expression);

// The built-in comparison of two numbers that `clause` is, read from left to right.
std::optional<Comparison> read_comparison(Node* clause);

}  // namespace metricdb::pg
