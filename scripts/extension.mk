# The library and its SQL scripts, installed by PGXS.

ifneq ($(MAKECMDGOALS),clean)
MISSING := $(shell PG_CONFIG='$(PG_CONFIG)' CXX='$(CXX)' CPPFLAGS='$(CPPFLAGS)' \
                   scripts/packages missing build)
$(if $(MISSING),$(error $(MISSING)))
endif

include scripts/compiler.mk

PG_BUILD := $(PG_BUILD)
SERVER_FLAGS := $(SERVER_FLAGS)
RELEASE_FLAGS := -O3 -g1 -DNDEBUG -fPIC -fvisibility=hidden -fvisibility-inlines-hidden
OBJECTS := $(CORE_SOURCES:src/%.cpp=build/core/%.o) $(SERVER_SOURCES:src/%.cpp=$(PG_BUILD)/%.o)
RELEASED_VERSION := 0.1.0

EXTENSION = metricdb
MODULES = $(PG_BUILD)/metricdb
DATA = src/sql/metricdb_vector.control $(wildcard src/sql/released/*.sql)
DATA_built = $(foreach name,metricdb metricdb_vector,build/$(name)--$(EXTVERSION).sql \
                                                     build/$(name)--$(RELEASED_VERSION)--$(EXTVERSION).sql)
EXTRA_CLEAN = build

TEST_OPTS = --load-extension=metricdb --encoding=UTF8 --no-locale
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = $(TEST_OPTS) --outputdir=$(PG_BUILD)/regress
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = $(TEST_OPTS) --inputdir=test --outputdir=$(PG_BUILD)/isolation

# PGXS's rules for bitcode would compile without our flags.
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

ifneq ($(filter 9.% 10 11 12 13 14,$(MAJORVERSION)),)
$(error metricdb needs PostgreSQL 15 or later, not $(MAJORVERSION): point PG_CONFIG at a newer one)
endif

LIBRARY := $(MODULES)$(DLSUFFIX)
SHARED := $(if $(filter darwin,$(PORTNAME)),-bundle $(BE_DLLLIBS),-shared)

$(LIBRARY): $(OBJECTS)
	$(if $(V),,@echo "  LD   $@";) $(COMPILER_DRIVER) $(SHARED) $(CALLER_FLAGS) $^ $(LIBRARIES) -o $@

build/core/%.o: src/%.cpp scripts/compiler.mk
	$(call compile,$(RELEASE_FLAGS))

$(PG_BUILD)/%.o: src/%.cpp scripts/compiler.mk
	$(call compile,$(RELEASE_FLAGS) $(SERVER_FLAGS))

# src/sql/README.md describes the parts. The folders are prerequisites so that removing a part
# counts as a change.
SQL_SOURCES := $(shell find src/sql)
added_parts = $(sort $(wildcard src/sql/added/$(1)/*.sql))
join_parts = mkdir -p $(@D) && awk 1 $(1) >$@

build/metricdb--$(EXTVERSION).sql: $(SQL_SOURCES)
	@$(call join_parts,$(sort $(wildcard src/sql/[0-9][0-9]_*.sql)) $(call added_parts,metricdb))

build/metricdb_vector--$(EXTVERSION).sql: $(SQL_SOURCES)
	@$(call join_parts,src/sql/metricdb_vector.sql $(call added_parts,metricdb_vector))

build/%--$(RELEASED_VERSION)--$(EXTVERSION).sql: $(SQL_SOURCES)
	@$(call join_parts,src/sql/update/$*.sql $(call added_parts,$*) src/sql/update/rebuild.sql)

# PGXS looks for an installed module under its path in the source tree.
uninstall: uninstall-library
.PHONY: uninstall-library
uninstall-library:
	rm -f '$(DESTDIR)$(pkglibdir)/$(notdir $(LIBRARY))'

-include $(OBJECTS:.o=.d)
