#include "pg/bridge/errors.h"

#include <new>

namespace metricdb::pg {
namespace {

int sqlstate_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidValue:
      return ERRCODE_DATA_EXCEPTION;
    case ErrorKind::kNullValue:
      return ERRCODE_NULL_VALUE_NOT_ALLOWED;
    case ErrorKind::kInvalidArgument:
      return ERRCODE_INVALID_PARAMETER_VALUE;
    case ErrorKind::kLimitExceeded:
      return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case ErrorKind::kUnsupported:
      return ERRCODE_FEATURE_NOT_SUPPORTED;
    case ErrorKind::kConflict:
      return ERRCODE_T_R_SERIALIZATION_FAILURE;
    case ErrorKind::kCorrupt:
      return ERRCODE_INDEX_CORRUPTED;
  }
  return ERRCODE_INTERNAL_ERROR;
}

// Copies an exception's text so that it outlives the catch block, where no server error may be
// raised. Returns null if the text is empty or there is no memory.
const char* copy_text(const char* text) {
  const size_t bytes = strlen(text) + 1;
  void* copy = bytes > 1 ? palloc_extended(bytes, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_HUGE) : nullptr;
  return copy != nullptr ? static_cast<const char*>(memcpy(copy, text, bytes)) : nullptr;
}

}  // namespace

void detail::run_catching_longjmp(Thunk thunk, void* closure) {
  MemoryContext context = CurrentMemoryContext;
  volatile bool failed = false;
  PG_TRY();
  { thunk(closure); }
  PG_CATCH();
  { failed = true; }
  PG_END_TRY();
  if (failed) {
    MemoryContextSwitchTo(context);
    throw ServerError{};
  }
}

void detail::run_catching_exceptions(Thunk thunk, void* closure) {
  int sqlstate = 0;
  const char* message = nullptr;
  const char* detail = nullptr;
  const char* hint = nullptr;
  try {
    thunk(closure);
    return;
  } catch (const ServerError&) {
    sqlstate = 0;
  } catch (const Error& error) {
    sqlstate = sqlstate_of(error.kind);
    message = copy_text(error.message.c_str());
    detail = copy_text(error.detail.c_str());
    hint = copy_text(error.hint.c_str());
  } catch (const std::bad_alloc&) {
    sqlstate = ERRCODE_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    sqlstate = ERRCODE_INTERNAL_ERROR;
    message = copy_text(error.what());
  }
  if (sqlstate == 0) PG_RE_THROW();
  ereport(ERROR, errcode(sqlstate), errmsg("%s", message != nullptr ? message : "out of memory"),
          detail != nullptr ? errdetail("%s", detail) : 0,
          hint != nullptr ? errhint("%s", hint) : 0);
}

}  // namespace metricdb::pg
