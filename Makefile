# make, make install and make installcheck work as in any PGXS extension.
# The other goals are in scripts/develop.mk, and docs/development.md describes them.

PG_CONFIG ?= pg_config
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" metricdb.control)

# These stay clear of PGXS, which defines its own `check` and may not be installed yet.
DEVELOPER_GOALS := check check-versions check-asserts check-arm demo run-demo bench soak dist \
                   lint style format tidy unit unit-arm regress isolation server-tests \
                   venv stage server psql server-stop

ifneq ($(filter $(DEVELOPER_GOALS),$(MAKECMDGOALS)),)
include scripts/develop.mk
else
include scripts/extension.mk
endif
