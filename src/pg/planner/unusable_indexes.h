// Hides from the planner the metric indexes that could give wrong rows: those that are distrusted
// (pg/am/trust.h), and those of partitions that share a hashed subquery (guards.h).
#pragma once

namespace metricdb::pg {

// Call once, when the library is loaded.
void hide_unusable_indexes();

}  // namespace metricdb::pg
