# Sources and compiler flags, for the library, the unit tests and clang-tidy.
#
# The server's own compiler and flags are not used: the compiler may not be installed, and the core
# is built once for every version of PostgreSQL. PGXS overwrites CXX, CXXFLAGS and their like, so
# the caller's are read here, before it is included.

SOURCES := $(sort $(shell find src -name '*.cpp'))
SERVER_SOURCES := $(filter src/pg/%,$(SOURCES))
CORE_SOURCES := $(filter-out src/pg/%,$(SOURCES))

PACKAGES := eigen3 libhwy libutf8proc
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(PACKAGES)))
LIBRARIES := $(LDFLAGS) $(shell pkg-config --silence-errors --libs $(PACKAGES))

# On x86: AVX2, AVX-512, AVX-512 with native popcount, and the portable baseline.
HIGHWAY_FLAGS := -DHWY_WANT_AVX3_DL '-DHWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4)'

# Distances must be equal, bit for bit, wherever they are computed, so nothing may be contracted.
LANGUAGE_FLAGS := -std=c++20 -ffp-contract=off -fno-math-errno -fno-strict-aliasing \
                  -Wall -Wextra -Wno-missing-field-initializers $(if $(WERROR),-Werror) \
                  -Isrc $(LIBRARY_FLAGS) $(HIGHWAY_FLAGS) $(CPPFLAGS)

SERVER_FLAGS = -fwrapv -isystem $(shell $(PG_CONFIG) --includedir-server) \
               -idirafter $(shell $(PG_CONFIG) --includedir) -idirafter scripts/include

COMPILER_DRIVER := $(CXX)
CALLER_FLAGS := $(CXXFLAGS)

# $(call compile,FLAGS)
define compile
@mkdir -p $(@D)
$(if $(V),,@echo "  CXX  $@";) $(COMPILER_DRIVER) $(LANGUAGE_FLAGS) $(1) $(CALLER_FLAGS) -MMD -MP -c $< -o $@
endef

# Two installations of one version may differ, so the folder is named after the headers' path too.
PG_BUILD = build/pg$(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')-$(shell \
           $(PG_CONFIG) --includedir-server | cksum | cut -c1-4)
