#include "tree/search/search.h"

namespace metricdb {
namespace {

constexpr size_t kGuessedRows = 16;
// A batch takes memory for its rows, whether or not they are fetched in the end.
constexpr size_t kMostFirstRows = size_t{1} << 20;
// A walk costs little more for many rows than for few, so a second one had better be the last.
constexpr size_t kBatchGrowth = 6;

std::span<const Tree> trees_for(const Query& query) {
  static constexpr std::array kNullsFirst{kNullTree, kKeyTree};
  if (!query.wants_null_keys) return std::span(kTrees).first(1);
  return query.nan_and_null_first ? kNullsFirst : kTrees;
}

bool can_measure(const Index& index, const Query& query, Tree tree) {
  return tree == kKeyTree && query.key &&
         index.metric.query_shape(*query.key) == index.meta().shape;
}

}  // namespace

Search::Search(const Index& index, const Query& query, SearchStats& stats)
    : index_(index), query_(query), stats_(stats), trees_(trees_for(query)) {}

std::span<const RowId> Search::next(size_t useful_rows) {
  while (true) {
    if (phase_) {
      const std::span<const RowId> rows = phase_->next(useful_rows);
      if (!rows.empty()) return rows;
    }
    if (trees_.empty()) return {};
    phase_.emplace(index_, query_, trees_.front(), stats_);
    trees_ = trees_.subspan(1);
  }
}

Search::Phase::Phase(const Index& index, const Query& query, Tree tree, SearchStats& stats)
    : searcher(index, query, can_measure(index, query, tree), stats),
      walk(searcher, tree),
      batch_rows(query.expected_rows > 0 ? std::min(query.expected_rows, kMostFirstRows)
                                         : kGuessedRows) {
  if (query.ordered && searcher.measures()) {
    is_inexact = query.shortcuts.has_value();
    searcher.shortcuts = query.shortcuts.value_or(Shortcuts{});
    return;
  }
  batch_rows = 0;
  searcher.batch.begin(0);
  walk.start();
}

std::span<const RowId> Search::Phase::next(size_t useful_rows) {
  if (is_done) return {};
  Batch& batch = searcher.batch;
  if (batch_rows == 0) {
    while (batch.empty() && !is_done) is_done = !walk.step();
    return batch.take();
  }
  // Falling just short of the useful rows would cost another walk.
  if (!std::exchange(is_first_batch, false) && 2 * batch_rows > useful_rows) {
    batch_rows = useful_rows;
  }
  batch.begin(batch_rows);
  walk.run();
  searcher.shortcuts = {};
  // After an inexact batch, a second could not bring the rows that the first has passed over.
  if (std::exchange(is_inexact, false) &&
      !std::ranges::all_of(batch.found(), [&](const Batch::Found& row) {
        return searcher.query.screen->is_wanted(row.id);
      })) {
    batch.begin(batch_rows);
    walk.run();
  }
  is_done = batch.missing() > 0;
  batch_rows *= kBatchGrowth;
  return batch.take();
}

}  // namespace metricdb
