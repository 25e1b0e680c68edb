# Tests, scratch servers and linters. None of these goals installs the extension into the system.

include scripts/compiler.mk

export PG_CONFIG
MAKEFLAGS += --no-print-directory
.PHONY: $(DEVELOPER_GOALS) all install installcheck clean
.SECONDARY:

all install installcheck clean:
	@$(MAKE) $@

# These install the packages that they need, and only then ask PostgreSQL anything.

PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell getconf _NPROCESSORS_ONLN))

check:
	@scripts/packages install build server test
	@$(MAKE) $(PARALLEL) --keep-going --output-sync unit regress isolation server-tests
	@echo "All tests passed."

check-versions:
	@scripts/packages install build test
	@$(MAKE) $(PARALLEL) --output-sync unit
	@set -e; for version in $(or $(VERSIONS),15 16 17 18); do \
	  config=$$(scripts/conda-postgres $$version); $$config --version; \
	  $(MAKE) $(PARALLEL) -s install PG_CONFIG=$$config; \
	  $(MAKE) $(PARALLEL) --output-sync regress isolation server-tests PG_CONFIG=$$config; \
	done
	@echo "All tests passed."

check-asserts:
	@scripts/packages install build test asserts
	@config=$$(scripts/assert-postgres) && \
	  $(MAKE) $(PARALLEL) --keep-going --output-sync regress isolation server-tests PG_CONFIG=$$config
	@echo "All tests passed."

check-arm:
	@scripts/packages install build test arm
	@root=$$(scripts/arm-sysroot) && \
	  $(MAKE) $(PARALLEL) --keep-going --output-sync unit-arm ARM_ROOT=$$root
	@echo "All tests passed."

SHARE ?= 1

soak:
	@scripts/packages install build server test
	@METRICDB_SOAK=$(SHARE) $(MAKE) $(PARALLEL) unit stage
	@METRICDB_SOAK=$(SHARE) $(MAKE) server-tests

demo:
	@scripts/packages install build server demo
	@$(MAKE) $(PARALLEL) stage
	@$(MAKE) run-demo

bench:
	@scripts/packages install build
	@test/bench/run $(SETS) $(ARGS)

dist:
	git archive --prefix=metricdb-$(EXTVERSION)/ -o metricdb-$(EXTVERSION).zip HEAD

# Python. PYTHON may name an interpreter that has test/requirements.txt installed already.

PYTHON ?= build/venv/bin/python
VENV = $(if $(filter build/venv/%,$(PYTHON)),build/venv/installed)

venv: $(VENV)

build/venv/installed: test/requirements.txt
	@echo "Installing $< into $(@D)"
	@python3 -m venv $(@D) && $(PYTHON) -m pip install -q --disable-pip-version-check -r $<
	@touch $@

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
	@$(COMPILER_DRIVER) $(SANITIZE) $^ $(LIBRARIES) -lgmock -lgtest_main -lgtest -o $@

build/unit/libcore.a: $(UNIT_SHARED)
	@rm -f $@ && $(AR) qcsT $@ $^

build/unit/src/%.o: src/%.cpp scripts/compiler.mk
	$(call compile,$(SANITIZE) -Og)

build/unit/test/%.o: test/%.cpp scripts/compiler.mk
	$(call compile,$(SANITIZE) -O0 -Itest)

-include $(UNIT_SHARED:.o=.d) $(UNIT_SOURCES:%.cpp=build/unit/%.d)

# The same tests for arm64, emulated. The core is optimised as in a release, since that is where
# compilers have failed. Debian's cross-compiler finds the libraries' headers in /usr/include.

ARM_CXX ?= aarch64-linux-gnu-g++
ARM_SHARED := $(UNIT_SHARED:build/unit/%=build/arm/%)
build/arm/%: COMPILER_DRIVER = $(ARM_CXX)
build/arm/%: CALLER_FLAGS = -Wno-psabi

unit-arm: $(UNIT_CHOSEN:%.cpp=build/arm/%.run)

# A processor with NEON and 256-bit SVE, as Graviton 3 has.
build/arm/%.run: build/arm/%.test
	qemu-aarch64 -L $(ARM_ROOT) -cpu max,sve256=on,pauth=off $< --gtest_brief=1 $(ARGS)

build/arm/%.test: build/arm/%.o $(ARM_SHARED)
	@$(ARM_CXX) $^ -L$(ARM_ROOT)/usr/lib/aarch64-linux-gnu -lhwy -lutf8proc \
	  -lgmock -lgtest_main -lgtest -o $@

build/arm/src/%.o: src/%.cpp scripts/compiler.mk
	$(call compile,-O3)

build/arm/test/%.o: test/%.cpp scripts/compiler.mk
	$(call compile,-Og -Itest)

-include $(ARM_SHARED:.o=.d) $(UNIT_SOURCES:%.cpp=build/arm/%.d)

# Servers.

STAGE = $(CURDIR)/$(PG_BUILD)/stage
WITH_STAGE = METRICDB_STAGE='$(STAGE)'

stage:
	@$(MAKE) -s install DESTDIR='$(STAGE)'

# $(call installcheck,FOLDER,VARIABLES) shows the differences if there are any.
installcheck = $(WITH_STAGE) MAKEFLAGS= scripts/server run $(MAKE) -s installcheck $(2) || \
               { cat $(PG_BUILD)/$(1)/regression.diffs; exit 1; }

regress: stage
	@$(call installcheck,regress,ISOLATION= $(if $(TESTS),REGRESS='$(TESTS)'))

isolation: stage
	@$(call installcheck,isolation,REGRESS= $(if $(TESTS),ISOLATION='$(TESTS)'))

# UPGRADE_FROM is the pg_config of an older PostgreSQL, for the test of pg_upgrade.
OLD_STAGE = $(CURDIR)/build/old-stage

server-tests: stage $(VENV)
	@$(if $(UPGRADE_FROM),$(MAKE) -s install PG_CONFIG='$(UPGRADE_FROM)' DESTDIR='$(OLD_STAGE)')
	@$(WITH_STAGE) METRICDB_OLD_CONFIG='$(UPGRADE_FROM)' METRICDB_OLD_STAGE='$(OLD_STAGE)' \
	  $(PYTHON) -m pytest $(TESTS:%=test/server/test_%.py) $(ARGS)

run-demo:
	@$(WITH_STAGE) scripts/server run scripts/demo

SCRATCH = /tmp/metricdb-$(shell echo '$(STAGE)' | cksum | cut -d' ' -f1)

server: stage
	@$(WITH_STAGE) scripts/server start $(SCRATCH)

psql: stage
	@$(WITH_STAGE) scripts/server start $(SCRATCH) >/dev/null
	@. $(SCRATCH)/env && psql $(ARGS)

server-stop:
	@scripts/server stop $(SCRATCH)

# Linters. TESTS picks the files for clang-tidy by the start of their path.

CPP_FILES := $(sort $(shell find src test -name '*.cpp' -o -name '*.h'))
TIDY_FILES := $(filter $(if $(TESTS),$(TESTS:%=%%),%),$(filter %.cpp,$(CPP_FILES)))
SHELL_FILES = $(shell grep -rlE '^.!/bin/(ba)?sh' .ci scripts test)
TYPED_FILES = $(shell find scripts test/bench -name '*.py' -not -name 'test_*')

lint: style tidy

style: $(VENV)
	@clang-format --dry-run --Werror $(CPP_FILES)
	$(PYTHON) -m ruff format --check --quiet scripts test
	$(PYTHON) -m ruff check --quiet scripts test
	$(if $(TYPED_FILES),$(PYTHON) -m mypy $(TYPED_FILES))
	shellcheck --exclude=SC1091 $(SHELL_FILES)
	$(PYTHON) scripts/check_includes.py src $(shell $(PG_CONFIG) --includedir-server)

format: $(VENV)
	@clang-format -i $(CPP_FILES)
	$(PYTHON) -m ruff check --quiet --fix-only scripts test
	$(PYTHON) -m ruff format --quiet scripts test

tidy: $(TIDY_FILES:%=tidy/%)

# A kernel is checked for one instruction set, not once for each. The server's macros increment
# volatile counters.
tidy/%:
	@echo "  TIDY $*"; clang-tidy --quiet $* -- $(LANGUAGE_FLAGS) -Itest -fno-caret-diagnostics \
	  -DHWY_COMPILE_ONLY_STATIC $(if $(filter src/pg/%,$*),$(SERVER_FLAGS) -Wno-deprecated-volatile)
