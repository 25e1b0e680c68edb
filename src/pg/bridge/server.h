// PostgreSQL's basic headers. They redefine names such as snprintf, so include the core's,
// Boost's and the standard headers first, then this, then other server headers in extern "C".
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/error.h"

extern "C" {
// clang-format off
#include <postgres.h>
#include <fmgr.h>
#include <miscadmin.h>
#if PG_VERSION_NUM >= 160000
#include <varatt.h>
#endif
// clang-format on
}

// PostgreSQL 15 leaves this empty, and the library is built with hidden symbols.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
