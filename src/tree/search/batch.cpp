#include "tree/search/batch.h"

#include "base/sort.h"

namespace metricdb {

Batch::Batch(const Query& query, Host& host)
    : query_(query),
      found_(host),
      rejected_(host),
      results_(host),
      returned_(host),
      found_earlier_(host) {}

void Batch::begin(size_t wanted) {
  wanted_ = wanted;
  found_.clear();
  rejected_.clear();
  most_rejected_ = rejected_before_nearest_ = 0;
  nearest_ = kInfinity;
  last_fruitful_visit_ = 0;
  limit_ = query_.radius.value_or(kInfinity);
}

void Batch::expect_repeats() {
  sort_checking_cancel(returned_);
  sorted_returned_ = std::ssize(returned_);
  found_earlier_.clear();
  for (const FoundRow& row : found_) found_earlier_.push_back(row.id);
  sort_checking_cancel(found_earlier_);
  expects_repeats_ = !returned_.empty() || !found_.empty();
}

bool Batch::was_found(RowId id) const {
  return std::binary_search(returned_.begin(), returned_.begin() + sorted_returned_, id) ||
         std::binary_search(found_earlier_.begin(), found_earlier_.end(), id);
}

bool Batch::accepts(double distance) const {
  if (std::isnan(distance) ? query_.radius && !query_.nan_in_range : distance > limit_)
    return false;
  if (query_.beyond && distance < *query_.beyond) return false;
  // Such a row failed a filter, is newer than the scan, or was missed by an approximate batch.
  if (reached_ && precedes(distance, *reached_)) return false;
  return !is_full() || precedes(distance, found_.front().distance);
}

void Batch::add(FoundRow row) {
  if (!is_ordered()) {
    found_.push_back(row);
    return;
  }
  const auto nearer = [&](const FoundRow& a, const FoundRow& b) {
    return precedes(a.distance, b.distance);
  };
  if (is_full()) {
    std::pop_heap(found_.begin(), found_.end(), nearer);
    found_.pop_back();
  }
  last_fruitful_visit_ = std::max(last_fruitful_visit_, row.visit);
  if (most_rejected_ > 0 && row.distance < nearest_) {
    nearest_ = row.distance;
    rejected_before_nearest_ =
        std::ranges::count_if(span_of(rejected_), [&](double other) { return other < nearest_; });
  }
  found_.push_back(row);
  std::push_heap(found_.begin(), found_.end(), nearer);
  if (!is_full()) return;

  // A row that ties with the furthest is left to a later batch, which most queries never ask for.
  const double furthest = found_.front().distance;
  if (!std::isnan(furthest)) {
    limit_ = just_below(furthest);
  } else if (query_.nan_and_null_first) {
    limit_ = -kInfinity;
  }
  trim_rejected();
}

void Batch::note_rejected(double distance, uint64_t visit) {
  if (most_rejected_ == 0 || !(distance <= limit_)) return;
  last_fruitful_visit_ = std::max(last_fruitful_visit_, visit);
  rejected_before_nearest_ += distance < nearest_ ? 1 : 0;
  rejected_.push_back(distance);
  std::push_heap(rejected_.begin(), rejected_.end());
  trim_rejected();
}

void Batch::trim_rejected() {
  while (!rejected_.empty() && (rejected_.size() > most_rejected_ || rejected_.front() > limit_)) {
    std::pop_heap(rejected_.begin(), rejected_.end());
    rejected_.pop_back();
  }
}

std::span<const RowId> Batch::take() {
  if (is_ordered()) {
    // Ties go in table order, which is the cheapest to fetch.
    sort_checking_cancel(found_, [&](const FoundRow& a, const FoundRow& b) {
      return precedes(a.distance, b.distance) || (!precedes(b.distance, a.distance) && a.id < b.id);
    });
    if (!found_.empty()) reached_ = found_.back().distance;
  }
  results_.resize(found_.size(), kUninitialised);
  std::ranges::transform(found(), results_.data(), &FoundRow::id);
  returned_.insert(returned_.end(), results_.begin(), results_.end());
  found_.clear();
  return span_of(results_);
}

size_t Batch::memory_bytes() const {
  return found_.capacity() * sizeof(FoundRow) +
         (results_.capacity() + returned_.size() + found_earlier_.capacity()) * sizeof(RowId);
}

}  // namespace metricdb
