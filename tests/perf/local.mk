TESTS += tests/perf/test_cluster.py tests/perf/test_gpu.py tests/perf/test_host.py \
	tests/perf/test_launchers.py
EXTRA_DIST += tests/perf/bench.py tests/perf/namespaces.py tests/perf/test_cluster.py \
	tests/perf/test_gpu.py tests/perf/test_host.py tests/perf/test_launchers.py
TESTS += tests/perf/test_moe.py tests/perf/test_reports.py
EXTRA_DIST += tests/perf/test_moe.py tests/perf/test_reports.py

# libtool makes a shared object only if it is given a place to install it.
check_LTLIBRARIES += tests/perf/fault.la
tests_perf_fault_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_perf_fault_la_LIBADD = -ldl
check_LTLIBRARIES += tests/perf/pace.la
tests_perf_pace_la_LDFLAGS = $(tests_perf_fault_la_LDFLAGS)
tests_perf_pace_la_LIBADD = -ldl

if HAVE_CRITERION
check_PROGRAMS += tests/perf/pattern_test
TESTS += tests/perf/pattern_test
tests_perf_pattern_test_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_perf_pattern_test_LDADD = perf/libharness.la $(CRITERION_LIBS)
endif
