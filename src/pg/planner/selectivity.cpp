#include "pg/planner/selectivity.h"

#include "pg/planner/index_sample.h"
#include "pg/planner/numbers.h"

extern "C" {
#include <utils/selfuncs.h>
}

namespace metricdb::pg {
namespace {

// People search for what they expect to find, which a sample is too small to show. This is also
// the guess for an unknown radius, so a prepared search for a few rows settles on its generic plan.
constexpr double kMinRows = 10;
// For a known radius where the keys may not be read.
constexpr double kBlindShare = 0.001;

std::optional<double> share_in_radius(PlannerInfo* root, const MetricIndex& index, Node* query,
                                      Radius radius, bool may_sample) {
  if (auto* known = METRICDB_AS(Const, query); known != nullptr && may_sample) {
    if (known->constisnull) return 0;
    if (const auto share = share_around(root, index, known, radius)) return share;
  }
  const auto usual = usual_share(root, index, radius);
  if (!usual) return {};
  // A join runs many queries, whose mean predicts its total. One query is more like the median.
  return contain_var_clause(query) ? usual->mean : usual->median;
}

double share_with_key(PlannerInfo* root, const MetricIndex& index) {
  return nulltestsel(root, IS_NOT_NULL, index.key(index.column), 0, JOIN_INNER, nullptr);
}

}  // namespace

double guessed_share(const MetricIndex& index) {
  return std::min(kMinRows / std::max(index.info->tuples, 1.0), 0.1);
}

std::optional<RangeShares> estimate_range(PlannerInfo* root, const MetricIndex& index,
                                          const Range& range, bool may_sample) {
  const double least = guessed_share(index);
  // Only constants are known. Evaluating more could raise an error that another condition guards.
  const auto bound = constant_number(range.bound);
  if (!bound) {
    if (!has_radius(range.comparison)) return {};
    return RangeShares{least, least};
  }
  const auto share = [&](Comparison comparison) {
    return share_in_radius(root, index, range.measure.query,
                           range.measure.score.radius(comparison, *bound), may_sample);
  };

  if (!has_radius(range.comparison)) {
    const auto nearer =
        share(range.comparison == Comparison::kAbove ? Comparison::kAtMost : Comparison::kBelow);
    if (!nearer) return {};
    return RangeShares{(1 - *nearer) * share_with_key(root, index), 1};
  }
  const double keyed = share_with_key(root, index);
  const double in_radius = share(range.comparison).value_or(kBlindShare);
  const double kept = range.comparison == Comparison::kEqual
                          ? in_radius - share(Comparison::kBelow).value_or(0)
                          : in_radius;
  return RangeShares{std::max(kept * keyed, least), std::max(in_radius * keyed, least)};
}

}  // namespace metricdb::pg
