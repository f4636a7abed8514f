# Dead, slow and disagreeing ranks. docs/testing.md describes the tests.
EXTRA_DIST += tests/health/host.test tests/health/gpu.test tests/health/test_status.py \
	tests/health/test_cut_off.py
TESTS += tests/health/test_status.py tests/health/test_cut_off.py

if HAVE_CRITERION
check_PROGRAMS += tests/health/suite
TESTS += tests/health/host.test
tests_health_suite_SOURCES = tests/health/deaths.c tests/health/delays.c tests/health/impasses.c \
	tests/health/mismatches.c tests/health/ward.c tests/health/ward.h \
	$(job_sources)
tests_health_suite_CPPFLAGS = $(criterion_cppflags)
tests_health_suite_LDADD = libnccl.la $(CRITERION_LIBS) -ldl -lm
tests_health_suite_LDFLAGS = -no-install

if HAVE_CUDA
TESTS += tests/health/gpu.test
endif
endif
