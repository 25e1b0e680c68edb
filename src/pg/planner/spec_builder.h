// Collects the expressions and arrays that describe a node. See scan_spec.h.
#pragma once

#include "pg/planner/ordering.h"

namespace metricdb::pg {

// A growing array in the planner's memory.
template <class T>
class Items {
 public:
  int size() const { return list_length(items_); }
  void add(const T& item) { items_ = lappend(items_, keep(item)); }
  Slice since(int first) const { return {first, size() - first}; }

  Const* packed() const {
    auto* array = static_cast<T*>(palloc(size() * sizeof(T)));
    T* next = array;
    for (const T* item : Each<T>(items_)) *next++ = *item;
    return pack<T>({array, next});
  }

 private:
  List* items_ = NIL;
};

struct SpecBuilder {
  // `expression` may be null.
  Operand operand(Node* expression) {
    if (expression == nullptr) return kNoOperand;
    operands = lappend(operands, expression);
    return list_length(operands) - 1;
  }

  // `sort_keys` lists SortKey.
  Slice add_keys(List* sort_keys) {
    const int first = keys.size();
    for (const SortKey* key : Each<SortKey>(sort_keys)) {
      keys.add({operand(key->expression), key->sort_operator, exprCollation(key->expression),
                key->nulls_first});
    }
    return keys.since(first);
  }

  List* operands = NIL;
  Items<KeySpec> keys;
};

}  // namespace metricdb::pg
