#include "tree/search/batch.h"

#include "base/sort.h"

namespace metricdb {

Batch::Batch(const Query& query, Host& host)
    : query_(query), found_(host), returned_(host), repeats_(host) {}

void Batch::begin(size_t wanted) {
  wanted_ = wanted;
  found_.clear();
  last_visit_ = 0;
  limit_ = query_.radius.value_or(kInfinity);
}

void Batch::expect_repeats() {
  repeats_ = returned_;
  for (const Found& found : found_) repeats_.push_back(found.id);
  sort_checking_cancel(repeats_);
}

bool Batch::precedes(double a, double b) const {
  if (std::isnan(a) == std::isnan(b)) return a < b;
  return std::isnan(a) == query_.nan_and_null_first;
}

bool Batch::accepts(double distance) const {
  if (std::isnan(distance) ? query_.radius && !query_.nan_in_range : distance > limit_)
    return false;
  // Such a row is newer than the scan, or was missed by an inexact batch, and is too late now.
  if (reached_ && precedes(distance, *reached_)) return false;
  return !is_ordered() || missing() > 0 || precedes(distance, found_.front().distance);
}

void Batch::add(Found row) {
  if (!is_ordered()) {
    found_.push_back(row);
    return;
  }
  const auto nearer = [&](const Found& a, const Found& b) {
    return precedes(a.distance, b.distance);
  };
  if (missing() == 0) {
    std::pop_heap(found_.begin(), found_.end(), nearer);
    found_.pop_back();
  }
  last_visit_ = std::max(last_visit_, row.visit);
  found_.push_back(row);
  std::push_heap(found_.begin(), found_.end(), nearer);
  if (missing() > 0) return;

  // A row that ties with the furthest is left to a later batch, which most queries never ask for.
  const double furthest = found_.front().distance;
  if (!std::isnan(furthest)) {
    limit_ = just_below(furthest);
  } else if (query_.nan_and_null_first) {
    limit_ = -kInfinity;
  }
}

// Against a fixed number of visits, the root saves a third of them at the same recall.
double Batch::patience_used(uint64_t visits) const {
  if (!is_ordered() || missing() > 0) return 0;
  return static_cast<double>(visits) / std::sqrt(static_cast<double>(last_visit_));
}

std::span<const RowId> Batch::take() {
  if (is_ordered()) {
    // Ties go in table order, which is the cheapest to fetch.
    sort_checking_cancel(found_, [&](const Found& a, const Found& b) {
      return precedes(a.distance, b.distance) || (!precedes(b.distance, a.distance) && a.id < b.id);
    });
    if (!found_.empty()) reached_ = found_.back().distance;
  }
  const size_t first = returned_.size();
  for (const Found& found : found_) returned_.push_back(found.id);
  found_.clear();
  return span_of(returned_).subspan(first);
}

}  // namespace metricdb
