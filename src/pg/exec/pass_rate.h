// Estimates the share of a table's rows that pass a query's conditions, from a few random rows.
#pragma once

#include <array>

namespace metricdb::pg {

struct PassCount {
  double tested = 0;
  double passed = 0;

  double rate() const { return tested > 0 ? passed / tested : 0; }
};

// The draws after each round. If a tenth of the rows pass, 64 draws miss them all once in 850
// times.
inline constexpr std::array kDrawsByRound{24, 64, 256};

// Calls draw(first, last, count), which tests the rows so numbered, until the rate is known to
// within a factor of about two or is evidently low.
template <class Draw>
PassCount count_passing_rows(Draw draw) {
  constexpr double kEnoughPassed = 5;
  PassCount count;
  int first = 0;
  for (const int last : kDrawsByRound) {
    draw(first, last, count);
    if (count.passed >= kEnoughPassed || (first > 0 && count.passed == 0)) break;
    first = last;
  }
  return count;
}

}  // namespace metricdb::pg
