#include "pg/exec/row_keys.h"

extern "C" {
#include <executor/executor.h>
#include <utils/datum.h>
}

namespace metricdb::pg {

RowKeys::RowKeys(Expressions& expressions, std::span<const KeySpec> keys)
    : keys_(static_cast<Key*>(palloc0(keys.size() * sizeof(Key))), keys.size()),
      values_(static_cast<NullableDatum*>(palloc(keys.size() * sizeof(NullableDatum)))),
      context_(expressions.context()) {
  for (size_t at = 0; at < keys.size(); ++at) {
    Key& key = keys_[at];
    key.expression = expressions.state_of(keys[at].value);
    key.order.ssup_cxt = CurrentMemoryContext;
    key.order.ssup_collation = keys[at].collation;
    key.order.ssup_nulls_first = keys[at].nulls_first;
    PrepareSortSupportFromOrderingOp(keys[at].sort_operator, &key.order);
    get_typlenbyval(exprType(expressions.expression(keys[at].value)), &key.length, &key.by_value);
  }
}

const NullableDatum* RowKeys::of_current_row() {
  for (size_t at = 0; at < keys_.size(); ++at) {
    values_[at].value =
        ExecEvalExprSwitchContext(keys_[at].expression, context_, &values_[at].isnull);
  }
  return values_;
}

const NullableDatum* RowKeys::copy(const NullableDatum* values, MemoryContext memory) const {
  MemoryContext caller = MemoryContextSwitchTo(memory);
  auto* copies = static_cast<NullableDatum*>(palloc(keys_.size() * sizeof(NullableDatum)));
  for (size_t at = 0; at < keys_.size(); ++at) {
    copies[at] = values[at];
    if (values[at].isnull) continue;
    copies[at].value = datumCopy(values[at].value, keys_[at].by_value, keys_[at].length);
  }
  MemoryContextSwitchTo(caller);
  return copies;
}

int RowKeys::compare(const NullableDatum* a, const NullableDatum* b) const {
  MemoryContext caller = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
  int order = 0;
  for (size_t at = 0; at < keys_.size() && order == 0; ++at) {
    order =
        ApplySortComparator(a[at].value, a[at].isnull, b[at].value, b[at].isnull, &keys_[at].order);
  }
  MemoryContextSwitchTo(caller);
  return order;
}

void GroupLimit::begin(double groups, MemoryContext memory) {
  memory_ = memory;
  groups_left_ = std::max(groups, 1.0);
  groups_ = NIL;
}

bool GroupLimit::admits_current_row() {
  if (groups_left_ == 0) return ties_.current_row_ties();
  if (starts_group() && --groups_left_ == 0) ties_.remember_current_row(memory_);
  return true;
}

bool GroupLimit::starts_group() {
  if (!has_group_keys_) return true;
  const NullableDatum* keys = group_keys_.of_current_row();
  int low = 0;
  for (int high = list_length(groups_); low < high;) {
    const int middle = (low + high) / 2;
    const int order =
        group_keys_.compare(static_cast<NullableDatum*>(list_nth(groups_, middle)), keys);
    if (order == 0) return false;
    order < 0 ? low = middle + 1 : high = middle;
  }
  MemoryContext caller = MemoryContextSwitchTo(memory_);
  groups_ =
      list_insert_nth(groups_, low, const_cast<NullableDatum*>(group_keys_.copy(keys, memory_)));
  MemoryContextSwitchTo(caller);
  return true;
}

}  // namespace metricdb::pg
