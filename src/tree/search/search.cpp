#include "tree/search/search.h"

namespace metricdb {
namespace {

constexpr size_t kGuessedRows = 16;
// A batch takes memory for its rows, whether or not they are fetched in the end.
constexpr size_t kMaxFirstRows = size_t{1} << 20;
// A walk costs little more for many rows than for few, so a second one had better be the last.
constexpr size_t kBatchGrowth = 6;

std::span<const Tree> trees_for(const Query& query) {
  static constexpr std::array kNullsFirst{kNullTree, kKeyTree};
  if (!query.wants_null_keys) return std::span(kTrees).first(1);
  return query.nan_and_null_first ? kNullsFirst : kTrees;
}

}  // namespace

Search::Search(const Index& index, const Query& query, SearchStats& stats)
    : index_(index), query_(query), stats_(stats), trees_(trees_for(query)) {}

std::span<const RowId> Search::next(size_t useful_rows) {
  while (true) {
    if (tree_ && !tree_->is_done) {
      const std::span<const RowId> rows =
          is_ordered(*tree_) ? next_in_order(*tree_, useful_rows) : next_in_any_order(*tree_);
      if (!rows.empty()) return rows;
    }
    if (trees_.empty()) return {};
    begin_tree();
  }
}

void Search::begin_tree() {
  TreeSearch& tree = tree_.emplace(index_, query_, trees_.front(), stats_);
  trees_ = trees_.subspan(1);
  if (is_ordered(tree)) return;
  tree.batch.begin(0);
  tree.walk.start(query_.row_filter);
}

std::span<const RowId> Search::next_in_any_order(TreeSearch& tree) {
  while (tree.batch.found().empty() && !tree.is_done) tree.is_done = !tree.walk.step();
  return tree.batch.take();
}

std::span<const RowId> Search::next_in_order(TreeSearch& tree, size_t useful_rows) {
  const bool is_first = tree.batch_rows == 0;
  tree.batch_rows = next_batch_rows(tree.batch_rows, useful_rows);
  const auto fill_batch = [&](RowFilter* filter, const ShortcutTable* shortcuts) {
    tree.batch.begin(tree.batch_rows);
    tree.walk.start(filter, shortcuts);
    tree.walk.finish();
  };
  const auto really_passes = [&](const FoundRow& row) {
    return passes(query_.row_filter, row.id, stats_);
  };

  std::optional<ShortcutTable> shortcuts;
  if (is_first) shortcuts = ShortcutTable::make(index_, query_, tree.walk.prepared_query());
  RowFilter* const quick = query_.quick_filter;
  fill_batch(quick != nullptr ? quick : query_.row_filter, shortcuts ? &*shortcuts : nullptr);
  if (quick != nullptr && !std::ranges::all_of(tree.batch.found(), really_passes))
    fill_batch(query_.row_filter, nullptr);
  tree.is_done = !tree.batch.is_full();
  return tree.batch.take();
}

size_t Search::next_batch_rows(size_t last_rows, size_t useful_rows) const {
  size_t rows = last_rows * kBatchGrowth;
  if (last_rows == 0) {
    rows = query_.expected_rows > 0 ? std::min(query_.expected_rows, kMaxFirstRows) : kGuessedRows;
  } else if (2 * rows > useful_rows) {
    // Falling just short of the useful rows would cost another walk.
    rows = useful_rows;
  }
  return std::min(rows, query_.max_batch_rows);
}

size_t Search::memory_bytes() const {
  return tree_ ? tree_->batch.memory_bytes() + tree_->walk.memory_bytes() : 0;
}

size_t Search::next_batch_bytes(size_t useful_rows) const {
  const bool is_in_order = query_.ordered && (!tree_ || (is_ordered(*tree_) && !tree_->is_done));
  return Batch::kBytesPerRow *
         (is_in_order ? next_batch_rows(tree_ ? tree_->batch_rows : 0, useful_rows) : kMaxSlots);
}

}  // namespace metricdb
