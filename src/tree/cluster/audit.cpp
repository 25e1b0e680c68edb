#include "tree/cluster/audit.h"

#include "metric/axioms.h"
#include "tree/cluster/position.h"

namespace metricdb {
namespace {

// One pair is checked for so many rows. It takes six distances, so under half a distance per row.
constexpr size_t kRowsPerPair = 16;

struct Pair {
  auto operator<=>(const Pair&) const = default;

  uint32_t gap;
  size_t a;
  size_t b;
};

// Pairs each row with the nearest of those before it. Equal positions are skipped, since they
// mostly belong to equal keys.
Vector<Pair> neighbours(std::span<const Point> points, Host& host) {
  Vector<Pair> pairs(host);
  Vector<uint32_t> gaps(points.size(), host);
  for (size_t a = 1; a < points.size(); ++a) {
    position_gaps(points[a].position, &points[0].position, sizeof(Point), a, gaps.data());
    Pair best{UINT32_MAX, a, a};
    for (size_t b = 0; b < a; ++b) {
      if (gaps[b] > 0 && gaps[b] < best.gap) best = {gaps[b], a, b};
    }
    if (best.b != a) pairs.push_back(best);
  }
  return pairs;
}

}  // namespace

void audit_neighbours(const Index& index, const Sketch& sketch, std::span<const Row> rows,
                      std::span<const Point> points) {
  Vector<Pair> pairs = neighbours(points, index.host);
  std::sort(pairs.begin(), pairs.end());
  for (const Pair& pair :
       span_of(pairs).first(std::min(pairs.size(), rows.size() / kRowsPerPair))) {
    const Row& a = rows[pair.a];
    const Row& b = rows[pair.b];
    if (const std::optional<Bytes> third = sketch.witness(a.code, b.code))
      check_triangle({a.key_bytes(), b.key_bytes(), *third}, sketch.triangle(), index.metric,
                     index.host);
  }
}

}  // namespace metricdb
