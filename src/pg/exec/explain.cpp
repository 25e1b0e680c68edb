#include "pg/exec/explain.h"

extern "C" {
#include <utils/builtins.h>
#include <utils/ruleutils.h>
}

namespace metricdb::pg {
namespace {

void explain_indexes(const Operands& operands, ExplainState* output) {
  List* indexes = NIL;
  StringInfoData names;
  initStringInfo(&names);
  for (const SearchSpec& search : operands.searches) {
    if (list_member_oid(indexes, search.index)) continue;
    const char* name = get_rel_name(search.index);
    appendStringInfo(&names, "%s%s", indexes != NIL ? ", " : "",
                     output->format == EXPLAIN_FORMAT_TEXT ? quote_identifier(name) : name);
    indexes = lappend_oid(indexes, search.index);
  }
  ExplainPropertyText("Index Name", names.data, output);
}

void explain_work(const ScanSpec& spec, const ScanTotals& totals, ExplainState* output) {
  if (totals.index_searches + totals.alternatives + totals.changes + totals.distances == 0) return;
  const bool has_index = spec.alternative == Alternative::kIndex;
  explain_ways(
      {{"metric index", totals.index_searches},
       {has_index ? "other index" : "table", totals.alternatives},
       {has_index ? "metric index, then other index" : "metric index, then table", totals.changes}},
      output);
  ExplainPropertyText("Search", totals.approximate_searches > 0 ? "approximate" : "exact", output);
  ExplainPropertyUInteger("Distances Computed", nullptr, totals.distances, output);
  ExplainPropertyUInteger("Rows Ruled Out by Distance", nullptr, totals.rows_ruled_out, output);
  if (totals.rows_ruled_out_by_filters > 0 || output->format != EXPLAIN_FORMAT_TEXT) {
    ExplainPropertyUInteger("Rows Ruled Out by Filters", nullptr, totals.rows_ruled_out_by_filters,
                            output);
  }
}

}  // namespace

void explain_scan(CustomScanState* node, const Operands& operands, const ScanTotals& totals,
                  List* ancestors, ExplainState* output) {
  const ScanSpec& spec = operands.spec;
  List* names = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
  const auto show = [&](const char* label, Operand operand) {
    if (operand == kNoOperand) return;
    ExplainPropertyText(
        label, deparse_expression(operands.expression(operand), names, output->verbose, false),
        output);
  };
  explain_indexes(operands, output);
  show("Index Cond", spec.range_clauses);
  show("Index Filter", spec.filter_clauses);
  if (spec.order.sort_keys.count > 0) {
    show("Order By", spec.order.sort_keys.of(operands.keys)[0].value);
  }
  // All of that depends on the rows that row security hides.
  if (output->analyze && !spec.hides_work) explain_work(spec, totals, output);
}

void explain_ways(std::initializer_list<WayCount> ways, ExplainState* output) {
  const auto used = std::ranges::count_if(ways, [](WayCount way) { return way.loops > 0; });
  StringInfoData text;
  initStringInfo(&text);
  for (const WayCount& way : ways) {
    if (way.loops == 0) continue;
    appendStringInfo(&text, "%s%s", text.len > 0 ? "; " : "", way.name);
    if (used > 1) appendStringInfo(&text, " (loops=%lld)", static_cast<long long>(way.loops));
  }
  if (used > 0) ExplainPropertyText("Method", text.data, output);
}

}  // namespace metricdb::pg
