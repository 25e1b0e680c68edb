// The server's planner headers, and C++ ways to read its lists and nodes.
//
// Planner code allocates with palloc and holds nothing with a destructor, so server errors may
// pass through it.
#pragma once

#include <span>
#include <type_traits>

#include "pg/bridge/server.h"

extern "C" {
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <nodes/pathnodes.h>
#include <optimizer/optimizer.h>
#include <utils/lsyscache.h>
}

namespace metricdb::pg {

// The server's, not the tree's.
using ::Node;

// A list of pointers to T, for a range-based loop that does not change the list.
template <class T>
class Each {
 public:
  struct Iterator {
    const ListCell* cell;
    T* operator*() const { return static_cast<T*>(lfirst(cell)); }
    void operator++() { ++cell; }
    bool operator==(const Iterator&) const = default;
  };

  explicit Each(const List* list) : list_(list) {}
  Iterator begin() const { return {list_head(list_)}; }
  Iterator end() const { return {list_head(list_) + list_length(list_)}; }

 private:
  const List* list_;
};

// A copy in the current memory context, to keep in a List.
template <class T>
T* keep(const T& value) {
  static_assert(std::is_trivially_destructible_v<T>);
  return new (palloc(sizeof(T))) T(value);
}

template <class T>
T* as_tagged(void* node, NodeTag tag) {
  return node != nullptr && nodeTag(node) == tag ? static_cast<T*>(node) : nullptr;
}

// The node as a T, or null if it is something else.
#define METRICDB_AS(T, node) metricdb::pg::as_tagged<T>(node, T_##T)

inline Node* as_node(void* node) { return static_cast<Node*>(node); }
inline Expr* as_expr(void* node) { return static_cast<Expr*>(node); }
inline Node* argument(const List* arguments, int position) {
  return as_node(list_nth(arguments, position));
}

inline Node* without_relabeling(Node* node) {
  while (auto* relabel = METRICDB_AS(RelabelType, node)) node = as_node(relabel->arg);
  return node;
}

// True if `holds` does for a node of `expression`, which may be null.
template <class Test>
bool any_node(Node* expression, Test holds) {
  bool (*const step)(Node*, void*) = [](Node* node, void* test) {
    return any_node(node, *static_cast<Test*>(test));
  };
#if PG_VERSION_NUM >= 160000
  const auto walk = step;
#else
  const auto walk = reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(step));
#endif
  return expression != nullptr &&
         (holds(expression) ||
          expression_tree_walker(expression, walk, static_cast<void*>(&holds)));
}

// True if `expression`, which may be null, has one value for a whole run of the statement.
inline bool is_fixed_for_statement(Node* expression) {
  const auto varies = [](Node* node) {
    auto* parameter = METRICDB_AS(Param, node);
    return IsA(node, Var) || IsA(node, SubPlan) || IsA(node, PlaceHolderVar) ||
           (parameter != nullptr && parameter->paramkind != PARAM_EXTERN);
  };
  return !any_node(expression, varies) && !contain_volatile_functions(expression);
}

// A call, written as an operator or as a function.
struct Call {
  Oid function = InvalidOid;  // invalid if the node is no call
  List* arguments = NIL;
  Oid collation = InvalidOid;
};

inline Call as_call(Node* node) {
  if (auto* op = METRICDB_AS(OpExpr, node)) {
    set_opfuncid(op);
    return {op->opfuncid, op->args, op->inputcollid};
  }
  if (auto* call = METRICDB_AS(FuncExpr, node)) {
    return {call->funcid, call->args, call->inputcollid};
  }
  return {};
}

}  // namespace metricdb::pg
