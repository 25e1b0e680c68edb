#include "pg/am/tags.h"

// The core's headers come first.
#include "pg/planner/scan_path.h"

#include "pg/planner/costs.h"
#include "pg/planner/guards.h"
#include "pg/planner/row_counts.h"
#include "pg/planner/tables.h"
#include "pg/planner/top_rows.h"

extern "C" {
#include <optimizer/clauses.h>
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
#include <optimizer/restrictinfo.h>
}

namespace metricdb::pg {
namespace {

// A path's custom_private holds the plan's custom_private and then its custom_exprs.
enum PathPart { kSpecsOfPath, kOperandsOfPath };

// The server treats costs within 1% of each other as equal.
constexpr double kJustCheaper = 0.98;
// A batch that falls short costs a second walk, so these err on the large side.
constexpr double kRowsPerGroup = 4;
constexpr double kTiesPerResult = 3;  // whole numbers tie often

Plan* make_plan(PlannerInfo* /*root*/, RelOptInfo* table, CustomPath* path, List* targets,
                List* clauses, List* children) {
  CustomScan* node = makeNode(CustomScan);
  node->scan.scanrelid = table->relid;
  node->scan.plan.targetlist = targets;
  // The index only has to find enough rows: every condition is tested on what it finds.
  node->scan.plan.qual = extract_actual_clauses(clauses, false);
  node->flags = path->flags;
  node->custom_plans = children;
  node->custom_private =
      static_cast<List*>(copyObjectImpl(list_nth(path->custom_private, kSpecsOfPath)));
  node->custom_exprs = static_cast<List*>(list_nth(path->custom_private, kOperandsOfPath));
  node->methods = GetCustomScanMethods(kScanNodeName, false);

  ScanSpec& spec = unpack<ScanSpec>(node->custom_private, kScanPart)[0];
  List* ranges = spec.range_clauses != kNoOperand
                     ? make_ands_implicit(as_expr(list_nth(node->custom_exprs, spec.range_clauses)))
                     : NIL;
  for (const Node* condition : Each<Node>(node->scan.plan.qual)) {
    if (list_member(ranges, condition)) break;
    ++spec.leading_quals;
  }
  return &node->scan.plan;
}

// For a join of partition with partition, whose outer values come from `partition`.
List* for_partition(PlannerInfo* root, List* parts, RelOptInfo* partition) {
  return list_make2(list_nth(parts, kSpecsOfPath),
                    in_terms_of(root, partition, argument(parts, kOperandsOfPath)));
}

const CustomPathMethods kPathMethods = {kScanNodeName, make_plan, for_partition};

// As the server guesses it: the outer side of a join has at least its smallest table's rows.
double loop_count(PlannerInfo* root, Relids outer) {
  double loops = 0;
  for (int id = -1; (id = bms_next_member(outer, id)) >= 0;) {
    const RelOptInfo* table =
        id < root->simple_rel_array_size ? root->simple_rel_array[id] : nullptr;
    if (table != nullptr && table->rows > 0 && (loops == 0 || table->rows < loops)) {
      loops = table->rows;
    }
  }
  return std::max(loops, 1.0);
}

class ScanBuilder : SpecBuilder {
 public:
  ScanBuilder(PlannerInfo* root, RelOptInfo* table, const ScanChoice& choice)
      : root_(root),
        table_(table),
        choice_(choice),
        index_(*static_cast<SearchChoice*>(linitial(choice.searches))->index),
        parameters_(get_baserel_parampathinfo(root, table, choice.outer)),
        clauses_(list_concat_copy(table->baserestrictinfo,
                                  parameters_ != nullptr ? parameters_->ppi_clauses : NIL)) {}

  CustomPath* build(const Baseline& baseline) {
    for (const SearchChoice* search : Each<SearchChoice>(choice_.searches)) add_search(*search);
    if (choice_.either != nullptr) {
      range_clauses_ = list_make1(choice_.either);
      filter_clauses_ = NIL;
    }
    if (choice_.ordering != nullptr) add_ordering(*choice_.ordering);
    if (!add_guards()) return nullptr;
    describe_conditions();
    const AlternativePlan alternative = add_alternative(baseline);

    CustomPath* scan = makeNode(CustomPath);
    Path& path = scan->path;
    path.pathtype = T_CustomScan;
    path.parent = table_;
    path.pathtarget = table_->reltarget;
    path.param_info = parameters_;
    path.parallel_safe = table_->consider_parallel && is_parallel_safe(root_, as_node(operands)) &&
                         (alternative.child == nullptr || alternative.child->parallel_safe);
    path.pathkeys = choice_.ordering != nullptr ? choice_.ordering->pathkeys : NIL;
    estimate(path, alternative);
    scan->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
    scan->custom_paths = alternative.child != nullptr ? list_make1(alternative.child) : NIL;
    scan->custom_private =
        list_make2(list_make5(pack<ScanSpec>({&spec_, 1}), searches_.packed(), ranges_.packed(),
                              filters_.packed(), keys.packed()),
                   operands);
    scan->methods = &kPathMethods;
    return scan;
  }

 private:
  Operand conjunction(List* conditions) {
    return conditions != NIL ? operand(as_node(make_ands_explicit(conditions))) : kNoOperand;
  }

  // An operand that a sequential scan evaluates only for a row that has got that far.
  Operand guarded_operand(Node* expression) {
    spec_.needs_witness = spec_.needs_witness || may_fail(root_, expression);
    return operand(expression);
  }

  QuerySpec query_of(const Measure& measure) {
    // A range and an ordering mostly share their query, which may be slow to compute.
    if (!equal(measure.query, last_query_)) {
      last_query_ = measure.query;
      last_query_operand_ = guarded_operand(measure.query);
    }
    return {last_query_operand_, getBaseType(exprType(measure.query)), measure.query_first};
  }

  void add_search(const SearchChoice& search) {
    const int first_filter = filters_.size();
    double filtered = 1;
    double equal = 1;
    for (const Filter* filter : Each<Filter>(search.filters)) {
      filters_.add({static_cast<AttrNumber>(filter->column + 1), filter->strategy, filter->flags,
                    filter->type, filter->collation, operand(filter->value)});
      const double share = scan_selectivity(root_, table_, filter->clause);
      filtered *= share;
      if (filter->strategy == kEqualStrategy) equal *= share;
      filter_clauses_ = list_append_unique_ptr(filter_clauses_, filter->clause);
      if (filter->is_exact) decided_ = lappend(decided_, filter->clause->clause);
    }
    const int first_range = ranges_.size();
    double in_radius = 1;
    for (const Range* range : Each<Range>(search.ranges)) {
      ranges_.add({query_of(range->measure), range->measure.score, range->comparison,
                   guarded_operand(range->bound), exprType(range->bound)});
      range_clauses_ = lappend(range_clauses_, range->clause);
      if (!has_radius(range->comparison)) continue;
      has_radius_ = true;
      in_radius = std::min(in_radius, range->in_radius);
      has_unknown_radius_ = has_unknown_radius_ || !IsA(range->bound, Const);
      if (range->is_whole_clause && range->comparison != Comparison::kEqual) {
        decided_ = lappend(decided_, range->clause->clause);
      }
    }
    const SearchCost cost = search_cost(root_, *search.index, filtered, equal);
    last_search_ = {search.index->info->indexoid, ranges_.since(first_range),
                    filters_.since(first_filter), cost, cost.rows * in_radius};
    searches_.add(last_search_);
    found_rows_ += last_search_.expected_rows;
    search_time_ += cost.time_to_find(last_search_.expected_rows);
  }

  void add_ordering(const Ordering& ordering) {
    OrderSpec& order = spec_.order;
    const Score& score = ordering.measure.score;
    order.query = query_of(ordering.measure);
    order.sort_keys = add_keys(ordering.sort_keys);
    order.limit = operand(ordering.limit);
    order.offset = operand(ordering.offset);
    // Under a join, the limit applies to the joined rows.
    if (ordering.outer != nullptr || !is_joined(root_, table_)) {
      order.limit_kind = ordering.limit_kind;
      order.group_keys = add_keys(in_terms_of(root_, table_, ordering.group_keys));
    }
    order.planned_results =
        ordering.stops_early ? std::max(ordering.planned_results, 0.0) : found_rows_;
    order.claims_order = ordering.pathkeys != NIL || ordering.outer != nullptr;
    order.may_approximate =
        (order.limit_kind != LimitKind::kHint || choice_.serves_join) && ordering.group_keys == NIL;
    if (ordering.group_keys != NIL) order.rows_per_result *= kRowsPerGroup;
    if (ordering.reads_ties || order.sort_keys.count > 1) {
      score.integral_distance() ? order.rows_per_result *= kTiesPerResult : order.extra_rows = 1;
    }

    // NaN sorts above every score, and the index keeps NULL beside it, at either end.
    const bool nulls_first = ordering.score.nulls_first;
    order.nan_and_null_first = score.integral_distance() ? nulls_first : !score.rises();
    // min() and max() skip NULLs, so a NULL that comes first is not its group's best.
    order.misplaces_nulls =
        order.nan_and_null_first != nulls_first || (nulls_first && ordering.group_keys != NIL);
    for (RestrictInfo* clause : Each<RestrictInfo>(clauses_)) {
      if (!is_key_not_null_test(index_, as_node(clause->clause))) continue;
      order.misplaces_nulls = false;
      if (!order.nan_and_null_first) decided_ = lappend(decided_, clause->clause);
    }
  }

  bool add_guards() {
    List* guards = NIL;
    for (const RestrictInfo* clause : Each<RestrictInfo>(range_clauses_)) {
      if (!list_member_ptr(table_->joininfo, clause)) continue;
      const auto more = guards_of(root_, table_, clause, choice_.outer);
      if (!more) return false;
      guards = list_concat_unique_ptr(guards, *more);
    }
    spec_.guard = conjunction(guards);
    return true;
  }

  void describe_conditions() {
    spec_.range_clauses = conjunction(extract_actual_clauses(range_clauses_, false));
    spec_.filter_clauses = conjunction(extract_actual_clauses(filter_clauses_, false));
    spec_.hides_work = hides_rows(root_, table_);
    spec_.samples_with_ranges =
        choice_.serves_join && (spec_.hides_work || joins_may_fail(root_, table_));
    spec_.table_rows = table_->tuples;
    spec_.table_pages = table_->pages;
    spec_.row_times.distance = row_distance_time(root_, index_);
    for (RestrictInfo* clause : Each<RestrictInfo>(clauses_)) {
      if (clause->pseudoconstant) continue;
      spec_.is_volatile = spec_.is_volatile || has_volatile_part(root_, as_node(clause->clause));
      // A partial index has decided what its predicate implies.
      const bool is_implied = list_member_ptr(table_->baserestrictinfo, clause) &&
                              !list_member_ptr(index_.info->indrestrictinfo, clause);
      if (!is_implied && !list_member(decided_, clause->clause)) spec_.has_other_conditions = true;
      // Conditions run cheapest first, and most rows get no further than the first.
      QualCost cost;
      cost_qual_eval_node(&cost, as_node(clause), root_);
      double& time = spec_.row_times.conditions;
      if (!list_member_ptr(range_clauses_, clause) &&
          (time == 0 || time_of(cost.per_tuple) < time)) {
        time = time_of(cost.per_tuple);
      }
    }
  }

  AlternativePlan add_alternative(const Baseline& baseline) {
    spec_.serves_join = choice_.serves_join;
    spec_.may_give_up = enable_seqscan && (enable_sort || choice_.ordering == nullptr);
    // A child would test rows a second time, and with its own copy of the conditions.
    if (!spec_.may_give_up || spec_.serves_join || spec_.is_volatile ||
        has_unshareable_subplan(root_, as_node(extract_actual_clauses(clauses_, false)))) {
      return {};
    }
    const bool may_be_wide = choice_.ordering != nullptr
                                 ? spec_.has_other_conditions && !is_joined(root_, table_)
                                 : has_unknown_radius_;
    // Under an exact LIMIT a child sorts too, so that only the results are fetched a second time.
    const Ordering* sorted =
        spec_.order.limit_kind == LimitKind::kRows && choice_.ordering->pathkeys != NIL
            ? choice_.ordering
            : nullptr;
    const AlternativePlan alternative =
        choose_alternative(root_, baseline, parameters_, sorted, may_be_wide);
    spec_.alternative = alternative.kind;
    spec_.child_sorts = alternative.child != nullptr && sorted != nullptr;
    spec_.processes = alternative.processes;
    return alternative;
  }

  void estimate(Path& path, const AlternativePlan& alternative) const {
    const double loops = loop_count(root_, choice_.outer);
    path.rows = parameters_ != nullptr ? parameters_->ppi_rows : table_->rows;
    path.startup_cost = cost_of(last_search_.cost.time_to_find(0));
    path.total_cost = cost_of(search_time_) + fetch_cost(root_, table_, found_rows_, loops);

    if (const Ordering* ordering = choice_.ordering) {
      const double results =
          ordering->stops_early ? std::min(ordering->likely_results(), found_rows_) : found_rows_;
      path.startup_cost = cost_of(last_search_.cost.time_to_find(results));
      if (spec_.order.limit_kind != LimitKind::kHint || spec_.serves_join) {
        path.total_cost = path.startup_cost + fetch_cost(root_, table_, results, loops);
        // A Limit node above would account for it, but there is none.
        if (ordering->outer != nullptr || !limit_counts_scanned_rows(root_)) {
          path.rows = clamp_row_est(std::min(path.rows, results));
        }
      }
    }
    // The scan uses the other index whenever that is quicker, so it is the better of the two.
    if (alternative.kind == Alternative::kIndex && (choice_.ordering == nullptr || has_radius_)) {
      path.total_cost = std::min(path.total_cost, kJustCheaper * alternative.cost);
    }
    path.startup_cost = std::min(path.startup_cost, path.total_cost);
  }

  PlannerInfo* root_;
  RelOptInfo* table_;
  const ScanChoice& choice_;
  const MetricIndex& index_;  // of the first search
  ParamPathInfo* parameters_;
  List* clauses_;  // all that the scan applies, as RestrictInfo

  ScanSpec spec_;

  Items<SearchSpec> searches_;
  Items<RangeSpec> ranges_;
  Items<FilterSpec> filters_;

  List* range_clauses_ = NIL;   // of RestrictInfo
  List* filter_clauses_ = NIL;  // likewise
  List* decided_ = NIL;         // conditions that nearly every row from the index passes
  Node* last_query_ = nullptr;
  Operand last_query_operand_ = kNoOperand;
  SearchSpec last_search_{};
  bool has_radius_ = false;
  bool has_unknown_radius_ = false;
  double found_rows_ = 0;
  double search_time_ = 0;
};

}  // namespace

CustomPath* make_scan_path(PlannerInfo* root, RelOptInfo* table, const ScanChoice& choice,
                           const Baseline& baseline) {
  correct_parameterized_rows(root, table, choice.outer);
  return ScanBuilder(root, table, choice).build(baseline);
}

ScanSpec* spec_of(Path* path) {
  auto* scan = METRICDB_AS(CustomPath, path);
  if (scan == nullptr || scan->methods != &kPathMethods) return nullptr;
  return unpack<ScanSpec>(static_cast<List*>(list_nth(scan->custom_private, kSpecsOfPath)),
                          kScanPart)
      .data();
}

}  // namespace metricdb::pg
