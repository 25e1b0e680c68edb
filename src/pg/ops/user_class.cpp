// The operator class of a user's metric.
//
// A key is the value's bytes, less any varlena header, and then a checksum: a type's functions
// trust their input, so a damaged value must never reach them. Arrays and rows never hold TOAST
// pointers, and the OIDs of types and enum labels inside them survive pg_upgrade, as in a table.
#include "metric/axioms.h"
#include "metric/set.h"
#include "pg/ops/operator_class.h"
#include "pg/ops/user_function.h"
#include "pg/ops/value_bytes.h"
#include "sketch/pivot/pivot.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/acl.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/float.h>
#include <utils/lsyscache.h>
#include <utils/regproc.h>
#include <utils/rls.h>
}

namespace metricdb::pg {
namespace {

using Checksum = uint32_t;

std::string format_number(double value) {
  return call_server([&] { return float8out_internal(value); });
}

// Turns the values of one index column into keys, and keys back into values.
class KeyCodec {
 public:
  KeyCodec(Relation index, int column)
      : type_(index->rd_opcintype[column]),
        table_(index->rd_index->indrelid),
        attribute_(index->rd_index->indkey.values[column]) {
    call_server([&] { get_typlenbyval(type_, &length_, &by_value_); });
  }

  Bytes key(Datum value) const {
    Bytes contents = bytes_of(&value);
    if (length_ < 0) {
      contents = varlena_contents(value);
    } else if (!by_value_) {
      contents = bytes_of(DatumGetPointer(value), length_);
    }
    const size_t bytes = contents.size() + sizeof(Checksum);
    auto* key = static_cast<uint8_t*>(ContextHost().allocate(bytes));
    std::copy(contents.begin(), contents.end(), key);
    store(key + contents.size(), static_cast<Checksum>(hash_element(contents)));
    return {key, bytes};
  }

  // The result may point into `buffer`.
  Datum value(Bytes key, ByteVector& buffer) const {
    const Bytes contents = key.first(key.size() - std::min(key.size(), sizeof(Checksum)));
    if (key.size() < sizeof(Checksum) ||
        load<Checksum>(key.data() + contents.size()) !=
            static_cast<Checksum>(hash_element(contents)) ||
        (length_ > 0 && contents.size() != (by_value_ ? sizeof(Datum) : length_))) {
      throw_corrupt("A key does not match its checksum.");
    }
    if (by_value_) return load<Datum>(contents.data());
    buffer.resize(length_ < 0 ? VARHDRSZ : 0);
    append(buffer, contents);
    if (length_ < 0) SET_VARSIZE(buffer.data(), buffer.size());
    return PointerGetDatum(buffer.data());
  }

  // A sentence that gives the keys as x, y and z, if the user may see them.
  std::string quote(std::span<const Bytes> keys) const {
    if (!call_server([&] { return may_read(GetUserId()) && may_read(GetOuterUserId()); })) {
      return "The values are shown only to a role that may read every row.";
    }
    std::string sentence = "Here";
    for (size_t i = 0; i < keys.size(); ++i) {
      sentence += std::string(i == 0 ? " " : ", ") + "xyz"[i] + " = " + print(keys[i]);
    }
    return sentence + ".";
  }

  bool is_varlena() const { return length_ < 0; }

  // What the type's output function makes of the key, in the current memory context.
  const char* to_text(Bytes key) const {
    ContextHost host;
    ByteVector buffer(host);
    const Datum datum = value(key, buffer);
    return call_server([&] {
      Oid output = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(type_, &output, &is_varlena);
      return OidOutputFunctionCall(output, datum);
    });
  }

 private:
  bool may_read(Oid role) const {
    if (check_enable_rls(table_, role, true) == RLS_ENABLED) return false;
    return pg_class_aclcheck(table_, role, ACL_SELECT) == ACLCHECK_OK ||
           (attribute_ > 0 &&
            pg_attribute_aclcheck(table_, attribute_, role, ACL_SELECT) == ACLCHECK_OK);
  }

  // The key as a quoted literal, cut short if it is long.
  std::string print(Bytes key) const {
    constexpr int kMaxShownBytes = 120;
    const char* text = to_text(key);
    return call_server([&] {
      const auto bytes = static_cast<int>(strlen(text));
      const int shown = pg_mbcliplen(text, bytes, kMaxShownBytes);
      return quote_literal_cstr(psprintf("%.*s%s", shown, text, shown < bytes ? "..." : ""));
    });
  }

  Oid type_;
  Oid table_;
  AttrNumber attribute_;  // 0 for an expression
  int16 length_ = 0;
  bool by_value_ = false;
};

// Calls the user's function on keys, and refuses a result that cannot be a distance.
class UserMetric final : public Metric {
 public:
  UserMetric(Relation index, int column)
      : codec_(index, column),
        collation_(index->rd_indcollation[column]),
        scratch_(make_context("metricdb distance call")) {
    call_server([&] {
      const Oid function = distance_of(index, column);
      result_ = check_signature(function).result;
      fmgr_info(function, &function_);
    });
  }

  Owned<Probe> probe(Bytes query, Host& host) const override {
    return make_owned<UserProbe>(host, *this, query, host);
  }

  // A value that holds others, such as a row or an array of rows, has no one binary form: its
  // parts may be compressed or not, and a row may lack the attributes that its type has gained.
  Bytes canonical_form(Bytes key) const override {
    if (!codec_.is_varlena()) return key;
    MemoryContextReset(scratch_);
    const ContextSwitch in_scratch(scratch_);
    const char* text = codec_.to_text(key);
    return bytes_of(text, strlen(text));
  }

  void explain(const AxiomViolation& violation) const override {
    const auto error = [&](const char* fault, size_t keys, const std::string& facts,
                           const char* hint) {
      return Error(ErrorKind::kInvalidValue, name() + " " + fault,
                   facts + ". " + codec_.quote(std::span(violation.keys).first(keys)), hint);
    };
    const auto& [first, second, third] = violation.distances;
    if (violation.axiom == AxiomViolation::Axiom::kIdentity) {
      throw error("does not put a value at distance 0 from itself", 1,
                  "d(x, x) = " + format_number(first),
                  "It may be a similarity. A distance is small for values that are alike.");
    }
    if (violation.axiom == AxiomViolation::Axiom::kSymmetry) {
      throw error("is not symmetric", 2,
                  "d(x, y) = " + format_number(first) + ", but d(y, x) = " + format_number(second),
                  "Use the sum or the greater of the two directions. If the difference is "
                  "rounding, give metric_define a greater tolerance.");
    }
    throw error("breaks the triangle inequality", 3,
                "d(x, y) = " + format_number(first) + ", but d(x, z) = " + format_number(second) +
                    " and d(z, y) = " + format_number(third),
                kTriangleHint);
  }

  const KeyCodec& codec() const { return codec_; }
  bool is_whole() const { return result_ != FLOAT4OID && result_ != FLOAT8OID; }
  std::string name() const {
    return std::string("distance function ") +
           call_server([&] { return format_procedure_qualified(function_.fn_oid); });
  }

  bool query_first = false;

 private:
  class UserProbe final : public Probe {
   public:
    UserProbe(const UserMetric& metric, Bytes query, Host& host)
        : metric_(metric),
          query_(query),
          query_buffer_(host),
          key_buffer_(host),
          query_value_(metric.codec_.value(query, query_buffer_)) {}

    double distance(Bytes key, double /*limit*/) override {
      const std::optional<double> found =
          metric_.call(metric_.codec_.value(key, key_buffer_), query_value_);
      // From 2^53 on, unequal integers may convert to the same double, and so sort wrongly.
      if (found && *found >= 0 && (*found < 0x1p53 || !metric_.is_whole())) return *found;
      throw Error(
          found ? ErrorKind::kInvalidValue : ErrorKind::kNullValue,
          metric_.name() + " returned " + (found ? format_number(*found) : "NULL"),
          metric_.codec_.quote(std::array{key, query_}),
          found > 0.0
              ? "An integer distance must be below 2^53. Return double precision."
              : "A distance must be a number of at least 0 for any two values that are not NULL.");
    }

   private:
    const UserMetric& metric_;
    Bytes query_;
    ByteVector query_buffer_;
    ByteVector key_buffer_;
    Datum query_value_;
  };

  std::optional<double> call(Datum key, Datum query) const {
    const ContextSwitch in_scratch(scratch_);
    return call_server([&]() -> std::optional<double> {
      MemoryContextReset(scratch_);
      CHECK_FOR_INTERRUPTS();
      LOCAL_FCINFO(arguments, 2);
      InitFunctionCallInfoData(*arguments, &function_, 2, collation_, nullptr, nullptr);
      arguments->args[0] = {query_first ? query : key, false};
      arguments->args[1] = {query_first ? key : query, false};
      const Datum result = FunctionCallInvoke(arguments);
      if (arguments->isnull) return std::nullopt;
      if (result_ == FLOAT8OID) return DatumGetFloat8(result);
      if (result_ == FLOAT4OID) return DatumGetFloat4(result);
      if (result_ == INT8OID) return static_cast<double>(DatumGetInt64(result));
      return result_ == INT4OID ? DatumGetInt32(result) : DatumGetInt16(result);
    });
  }

  KeyCodec codec_;
  Oid collation_;
  MemoryContext scratch_;
  Oid result_ = InvalidOid;
  mutable FmgrInfo function_{};  // mutable since a call may cache state in it
};

// Calls the class's support function 3, if it has one.
MetricProperties properties_of(Relation index, int column, bool whole) {
  return call_server([&] {
    MetricProperties properties{.tolerance = kDefaultTolerance, .whole = whole, .may_change = true};
    const Oid function =
        index_getprocid(index, static_cast<AttrNumber>(column + 1), kPropertiesProc);
    if (!OidIsValid(function)) return properties;
    const bool callable =
        get_func_nargs(function) == 0 && get_func_rettype(function) == FLOAT8ARRAYOID;
    ArrayType* pair = callable ? DatumGetArrayTypeP(OidFunctionCall0(function)) : nullptr;
    if (pair == nullptr || ARR_NDIM(pair) != 1 || ARR_DIMS(pair)[0] != 2 ||
        array_contains_nulls(pair)) {
      ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
              errmsg("support function %s must take no arguments and return ARRAY[relaxation, "
                     "tolerance] as double precision[]",
                     format_procedure(function)));
    }
    const auto* numbers = reinterpret_cast<const double*>(ARR_DATA_PTR(pair));
    check_metric_properties(numbers[0], numbers[1]);
    properties.relaxation = numbers[0];
    properties.tolerance = numbers[1];
    return properties;
  });
}

// Asks for the properties only when it trains, so that opening an index runs no user's code.
class UserFamily final : public PivotFamily {
 public:
  UserFamily(Relation index, int column, bool whole)
      : PivotFamily({}), index_(index), column_(column), whole_(whole) {}

  ByteVector train(const TrainingSet& set, const Metric& metric, Host& host) const override {
    return train_pivots(set, metric, properties_of(index_, column_, whole_), {}, host);
  }

 private:
  Relation index_;
  int column_;
  bool whole_;
};

class UserClass final : public OperatorClass {
 public:
  UserClass(Relation index, int column)
      : metric_(index, column), family_(index, column, metric_.is_whole()) {}

  Bytes key(Datum value) const override { return metric_.codec().key(value); }
  std::optional<Bytes> query(Datum value, Oid /*type*/) const override { return key(value); }
  void set_query_first(bool query_first) override { metric_.query_first = query_first; }
  const Metric& metric() const override { return metric_; }
  const SketchFamily& sketches() const override { return family_; }

 private:
  UserMetric metric_;
  UserFamily family_;
};

}  // namespace

void check_user_class(Relation index, int column) {
  const Oid function = distance_of(index, column);
  check_signature(function);
  check_immutable(function);
  call_core([&] { properties_of(index, column, false); });
}

Owned<OperatorClass> open_user_class(Relation index, int column, Host& host) {
  return make_owned<UserClass>(host, index, column);
}

}  // namespace metricdb::pg
