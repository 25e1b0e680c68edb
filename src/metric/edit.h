// Edit distances between texts, in characters. A key is the text's bytes.
#pragma once

#include "metric/charset.h"
#include "metric/metric.h"

namespace metricdb {

enum class Edits : uint8_t {
  kLevenshtein,  // insert, delete, substitute
  kDamerau,      // the same, and swap two neighbours; a swapped pair may be edited again
};

class EditMetric final : public Metric {
 public:
  EditMetric(Edits edits, const Charset& charset) : edits_(edits), charset_(charset) {}

  Owned<Probe> probe(Bytes query, Host& host) const override;

 private:
  Edits edits_;
  Charset charset_;
};

}  // namespace metricdb
