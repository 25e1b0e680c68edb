// The parts that the classes for texts, bit strings and sets share.
#pragma once

#include <utility>

#include "base/limits.h"
#include "pg/bridge/memory.h"
#include "pg/ops/operator_class.h"

extern "C" {
#include <access/detoast.h>
}

namespace metricdb::pg {

// What follows a varlena's header. A value that is too large is refused before it is fetched.
inline Bytes varlena_contents(Datum datum) {
  auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
  const bool toasted = VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value);
  const size_t bytes = toasted ? call_server([&] { return toast_raw_datum_size(datum); }) - VARHDRSZ
                               : VARSIZE_ANY_EXHDR(value);
  if (bytes > kMaxKeyBytes) {
    throw Error(ErrorKind::kLimitExceeded,
                "value of " + std::to_string(bytes) + " bytes exceeds the limit of 1 MB");
  }
  if (toasted) value = call_server([&] { return pg_detoast_datum_packed(value); });
  return {reinterpret_cast<const uint8_t*>(VARDATA_ANY(value)), VARSIZE_ANY_EXHDR(value)};
}

// A copy in the current memory context.
inline Bytes copy_to_context(Bytes bytes) {
  auto* copy = static_cast<uint8_t*>(ContextHost().allocate(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), copy);
  return {copy, bytes.size()};
}

// A class whose queries are values like its keys.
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
