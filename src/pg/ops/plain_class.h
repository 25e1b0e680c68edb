// An operator class whose distance is symmetric, and whose queries are values like its keys.
#pragma once

#include <utility>

#include "pg/ops/operator_class.h"

namespace metricdb::pg {

template <class TheMetric, class Family>
class PlainClass final : public OperatorClass {
 public:
  using ToKey = Bytes (*)(Datum value);

  PlainClass(ToKey to_key, TheMetric metric, Family family)
      : to_key_(to_key), metric_(std::move(metric)), family_(std::move(family)) {}

  Bytes key(Datum value) const override { return to_key_(value); }

  std::optional<Bytes> query(Datum value, Oid /*type*/) const override {
    try {
      return to_key_(value);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const Metric& metric() const override { return metric_; }
  const SketchFamily& sketches() const override { return family_; }

 private:
  ToKey to_key_;
  TheMetric metric_;
  Family family_;
};

template <class TheMetric, class Family>
Owned<OperatorClass> make_plain_class(Host& host, Bytes (*to_key)(Datum), TheMetric metric,
                                      Family family) {
  return make_owned<PlainClass<TheMetric, Family>>(host, to_key, std::move(metric),
                                                   std::move(family));
}

}  // namespace metricdb::pg
