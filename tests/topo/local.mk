# The choice of NICs, on machines that files describe.
EXTRA_DIST += tests/topo/machines

if HAVE_CRITERION
check_LTLIBRARIES += tests/topo/libnvidia-ml.la
tests_topo_libnvidia_ml_la_SOURCES = tests/topo/nvml_double.c tests/topo/nvml_double.h
tests_topo_libnvidia_ml_la_LDFLAGS = -version-info 1 -rpath /nowhere

check_PROGRAMS += tests/topo/suite
TESTS += tests/topo/suite
tests_topo_suite_SOURCES = tests/topo/affinity.c tests/topo/files.c tests/topo/nvml.c \
	tests/topo/published.c tests/topo/rails.c tests/topo/support.c tests/topo/support.h
tests_topo_suite_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) $(HWLOC_CFLAGS) \
	-DSOURCE_DIR='"$(abs_srcdir)"'
tests_topo_suite_LDADD = libcore.la tests/topo/libnvidia-ml.la $(CRITERION_LIBS)
tests_topo_suite_LDFLAGS = -no-install
endif
