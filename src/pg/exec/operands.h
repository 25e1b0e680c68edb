// A MetricScan's description, and the values of its expressions.
#pragma once

#include <optional>

#include "pg/exec/expressions.h"

extern "C" {
#include <access/skey.h>
}

namespace metricdb::pg {

// A value with its type. It may be toasted.
struct QueryValue {
  Datum value;
  Oid type;
  bool is_first;  // see QuerySpec
};

// What the ranges and the ordering of one search ask for. They share one query.
struct DistanceRequest {
  std::optional<QueryValue> query;  // absent if it is NULL
  bool has_null_query = false;      // of the ordering, or of any range
  bool has_null_range = false;      // so no row passes, if the distance is strict

  // The executor still applies the user's conditions, so more rows than these would do no harm.
  std::optional<double> radius;  // distance <= radius; never NaN
  bool nan_in_range = false;     // rows at distance NaN are wanted despite the radius
  std::optional<double> beyond;  // distance >= beyond
};

class Operands : public Expressions {
 public:
  explicit Operands(CustomScanState* node);

  std::span<const ScanKeyData> filter_keys(const SearchSpec& search);
  DistanceRequest distance_request(const SearchSpec& search);

  const ScanSpec& spec;
  const std::span<const SearchSpec> searches;
  const std::span<const KeySpec> keys;

 private:
  std::span<const RangeSpec> ranges_;
  std::span<const FilterSpec> filters_;
};

}  // namespace metricdb::pg
