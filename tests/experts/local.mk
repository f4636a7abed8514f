# Expert routing, against a reference of its own. docs/testing.md describes the tests.
EXTRA_DIST += tests/experts/host.test tests/experts/gpu.test tests/experts/test_counts.py
.PHONY: check-experts

if HAVE_CRITERION
check_PROGRAMS += tests/experts/suite
TESTS += tests/experts/host.test
tests_experts_suite_SOURCES = tests/experts/batch.c tests/experts/batch.h tests/experts/faults.c \
	tests/experts/ageing.c tests/experts/ageing.h tests/experts/lasting.c \
	tests/experts/results.c tests/experts/scenario.c tests/experts/scenario.h \
	$(job_sources)
tests_experts_suite_CPPFLAGS = $(criterion_cppflags)
tests_experts_suite_CFLAGS = $(AM_CFLAGS) -ffp-contract=off
tests_experts_suite_LDADD = libnccl.la $(CRITERION_LIBS) -ldl -lm
tests_experts_suite_LDFLAGS = -no-install

if HAVE_CUDA
TESTS += tests/experts/gpu.test tests/experts/test_counts.py

# Too long for every check: DeepSeek-V3's shape with races checked, and more machines.
check-experts: all
	$(MAKE) $(AM_MAKEFLAGS) tests/experts/suite
	srcdir=$(srcdir) $(srcdir)/tests/experts/gpu.test all
endif
endif
