# Tests, scratch servers and linters. None of these goals installs the extension into the system.

include scripts/compiler.mk

export PG_CONFIG
MAKEFLAGS += --no-print-directory
.PHONY: $(DEVELOPER_GOALS) all install installcheck clean
.SECONDARY:

all install installcheck clean:
	@$(MAKE) $@

# Unit tests: one program for each file of test/unit. TESTS picks files by the start of their path.

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -g1 -D_GLIBCXX_ASSERTIONS
UNIT_SOURCES := $(sort $(shell find test -path 'test/unit/*.cpp'))
UNIT_CHOSEN := $(filter $(patsubst %,test/unit/%%,$(TESTS)) $(if $(TESTS),,%),$(UNIT_SOURCES))
UNIT_SHARED := $(patsubst %.cpp,build/unit/%.o,$(CORE_SOURCES) $(wildcard test/support/*.cpp))

unit: $(UNIT_CHOSEN:%.cpp=build/unit/%.run)
	$(if $^,,$(error no file of test/unit starts with "$(TESTS)"))

build/unit/%.run: build/unit/%.test
	$< --gtest_brief=1 $(ARGS)

build/unit/%.test: build/unit/%.o build/unit/libcore.a
	@$(COMPILER_DRIVER) $(SANITIZE) $^ $(LIBRARIES) -lrapidcheck -lgmock -lgtest_main -lgtest -o $@

build/unit/libcore.a: $(UNIT_SHARED)
	@rm -f $@ && $(AR) qcsT $@ $^

build/unit/src/%.o: src/%.cpp scripts/compiler.mk
	$(call compile,$(SANITIZE) -Og)

build/unit/test/%.o: test/%.cpp scripts/compiler.mk
	$(call compile,$(SANITIZE) -O0 -Itest)

-include $(UNIT_SHARED:.o=.d) $(UNIT_SOURCES:%.cpp=build/unit/%.d)

# Servers.

export METRICDB_STAGE = $(CURDIR)/$(PG_BUILD)/stage

stage:
	@$(MAKE) -s install DESTDIR='$(METRICDB_STAGE)'

# $(call installcheck,FOLDER,VARIABLES) shows the differences if there are any.
installcheck = scripts/server run $(MAKE) -s installcheck $(2) || \
               { cat $(PG_BUILD)/$(1)/regression.diffs; exit 1; }

regress: stage
	@$(call installcheck,regress,ISOLATION= $(if $(TESTS),REGRESS='$(TESTS)'))

isolation: stage
	@$(call installcheck,isolation,REGRESS= $(if $(TESTS),ISOLATION='$(TESTS)'))

SCRATCH = /tmp/metricdb-$(shell echo '$(METRICDB_STAGE)' | cksum | cut -d' ' -f1)

server: stage
	@scripts/server start $(SCRATCH)

psql: stage
	@scripts/server start $(SCRATCH) >/dev/null
	@. $(SCRATCH)/env && psql $(ARGS)

server-stop:
	@scripts/server stop $(SCRATCH)
