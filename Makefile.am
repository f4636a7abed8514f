# One non-recursive build. Each part lists its own files in a fragment included below.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir) $(CUDA_CPPFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wundef -Wvla
if WERROR
AM_CFLAGS += -Werror
endif

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_DATA =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md docs
TESTS =

# No test should depend on the ~/.nccl.conf of whoever runs it.
AM_TESTS_ENVIRONMENT = NCCL_CONF_FILE=/dev/null; export NCCL_CONF_FILE;

include src/local.mk
include src/python/local.mk
include examples/local.mk
include src/cli/local.mk
include perf/local.mk
include perf/peers/local.mk
include packaging/local.mk
include scripts/local.mk
include tests/abi/local.mk
include tests/bootstrap/local.mk
include tests/cli/local.mk
include tests/clients/local.mk
include tests/perf/local.mk
include tests/scripts/local.mk
include tests/gpusim/local.mk
include tests/topo/local.mk
include tests/local.mk
include tests/experts/local.mk
include tests/hardware/local.mk
include tests/health/local.mk
include tests/windows/local.mk
include tests/chaos/local.mk
include tests/mapping/local.mk
include tests/reports/local.mk
include tests/verbs/local.mk
include tests/network/local.mk
include tests/tls/local.mk
include tests/cycles/local.mk
include tests/sanitize/local.mk
include tests/fuzz/local.mk

# Last, when the linters have ended. Its processes yield to them, and would take twice as long.
if HAVE_CRITERION
TESTS += tests/library/crowd.test
endif
