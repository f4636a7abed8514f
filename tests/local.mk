# The library's own tests. docs/testing.md describes them.
EXTRA_DIST += tests/library/host.test tests/library/crowd.test tests/library/test_counts.py \
	tests/library/gpu.test tests/library/variants.test tests/mutation/mutate.py \
	tests/mutation/survivors.py tests/library/calls_client.py tests/library/test_norm_counts.py \
	tests/library/networks.test tests/library/ladder.test \
	tests/library/machines.test
TEST_EXTENSIONS += .test
.PHONY: check-ladder check-machines check-mutants check-programs

# For suites whose tests are jobs of several ranks.
job_sources = tests/support/captured_log.c tests/support/captured_log.h tests/support/census.h \
	tests/support/complaint.c tests/support/complaint.h tests/support/job.c tests/support/job.h \
	tests/support/memory.c tests/support/memory.h tests/support/reference.c \
	tests/support/reference.h tests/support/trial.c tests/support/trial.h

if HAVE_CRITERION
criterion_cppflags = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)

# Single parts, linked with the library's insides.
check_PROGRAMS += tests/unit/suite
TESTS += tests/unit/suite
tests_unit_suite_SOURCES = tests/unit/arithmetic.c tests/unit/plan.c tests/unit/push.c tests/unit/rails.c tests/unit/settings.c \
	tests/support/reference.c tests/support/reference.h
tests_unit_suite_SOURCES += tests/unit/crossovers.c src/cli/tune/crossovers.c
tests_unit_suite_CPPFLAGS = $(criterion_cppflags)
tests_unit_suite_LDADD = libcore.la $(CRITERION_LIBS) -lm
tests_unit_suite_LDFLAGS = -no-install

# The library as it ships. Most of its tests are in the suites host and gpu.
check_PROGRAMS += tests/library/suite
TESTS += tests/library/host.test
tests_library_suite_SOURCES = tests/library/across.c tests/library/arguments.c tests/library/children.c \
	tests/library/counters.c tests/library/descent.c tests/library/groups.c \
	tests/library/lifecycle.c tests/library/programs.c tests/library/rendezvous.c \
	tests/library/proxy.c tests/library/results.c \
	tests/library/norm.c tests/library/uneven.c tests/support/norm_trial.c \
	tests/support/norm_trial.h $(job_sources)
tests_library_suite_CPPFLAGS = $(criterion_cppflags) $(JANSSON_CFLAGS)
tests_library_suite_LDADD = libnccl.la $(CRITERION_LIBS) $(JANSSON_LIBS) -ldl -lm
tests_library_suite_LDFLAGS = -no-install

if HAVE_CUDA
tests_library_suite_SOURCES += tests/library/faults.c tests/library/gpus.c tests/library/streams.c \
	tests/library/traffic.c
TESTS += tests/library/gpu.test tests/library/variants.test
if HAVE_VERBS
tests_library_suite_SOURCES += tests/library/flight.c
TESTS += tests/library/networks.test
endif

if X86_64
check_PROGRAMS += tests/library/steps
tests_library_steps_SOURCES = tests/library/steps.c
tests_library_steps_LDADD = libnccl.la -ldl
tests_library_steps_LDFLAGS = -no-install
endif

tests_library_suite_SOURCES += tests/library/ladder.c
TESTS += tests/library/ladder.test

# Every call of every rung's set-up fails in turn, on one rank and on all.
check-ladder: all
	$(MAKE) $(AM_MAKEFLAGS) tests/library/suite
	WHOLE_MATRIX=1 $(srcdir)/tests/library/ladder.test

TESTS += tests/library/machines.test

# All GPU tests on every machine but hgx-h100, which `make check` covers, or on those in MACHINES.
check-machines: all
	$(MAKE) $(AM_MAKEFLAGS) tests/library/suite
	SELECTION='*' $(srcdir)/tests/library/machines.test $(MACHINES)

# Too long for every check. Run it whenever the kernels change.
check-mutants: all
	$(MAKE) $(AM_MAKEFLAGS) tests/library/suite
	$(PY_LOG_COMPILER) $(srcdir)/tests/mutation/mutate.py

# The random programs at length, from a new seed unless SEED is given.
check-programs: all
	$(MAKE) $(AM_MAKEFLAGS) tests/library/suite
	export SEED=$${SEED:-$$(date +%s)} PROGRAM_COUNT=$${PROGRAM_COUNT:-1000}; echo "SEED=$$SEED"; \
	tests/gpusim/run --machine hgx-h100 --hosts 6 --races --hostile --dirty-memory -- \
		tests/library/suite --jobs 1 --filter '*/*random_programs'
endif
endif

TESTS += tests/library/test_counts.py tests/library/test_norm_counts.py
