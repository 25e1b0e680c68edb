// Hides from the planner the metric indexes that are known to be distrusted. See pg/am/trust.h.
#pragma once

namespace metricdb::pg {

// Call once, when the library is loaded.
void hide_distrusted_indexes();

}  // namespace metricdb::pg
