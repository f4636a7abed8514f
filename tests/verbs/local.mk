# Verbs without RDMA hardware: a double of libibverbs, and Soft-RoCE. docs/testing.md describes them.
verbs_tests = tests/verbs/double.test tests/verbs/outages.test tests/verbs/jobs.test \
	tests/verbs/conformance.test tests/verbs/soft-roce.test
EXTRA_DIST += $(verbs_tests) tests/verbs/with-double tests/verbs/double/current.map \
	tests/verbs/double/old.map tests/verbs/with-soft-roce tests/verbs/soft-roce

if HAVE_VERBS
verbs_double_sources = tests/verbs/double/context.c tests/verbs/double/control.c \
	tests/verbs/double/control.h tests/verbs/double/description.c tests/verbs/double/double.h \
	tests/verbs/double/fabric.c tests/verbs/double/memory.c tests/verbs/double/orders.c \
	tests/verbs/double/pair.c \
	tests/verbs/double/queues.c tests/verbs/double/requester.c tests/verbs/double/responder.c
verbs_double_flags = -rpath /nowhere -version-number 1 -Wl,-z,nodelete

noinst_LTLIBRARIES += tests/verbs/double/libibverbs.la tests/verbs/double/old/libibverbs.la
tests_verbs_double_libibverbs_la_SOURCES = $(verbs_double_sources)
tests_verbs_double_libibverbs_la_LIBADD = -ldl
tests_verbs_double_libibverbs_la_LDFLAGS = $(verbs_double_flags) \
	-Wl,--version-script=$(srcdir)/tests/verbs/double/current.map
tests_verbs_double_old_libibverbs_la_SOURCES = $(verbs_double_sources)
tests_verbs_double_old_libibverbs_la_LIBADD = -ldl
tests_verbs_double_old_libibverbs_la_LDFLAGS = $(verbs_double_flags) \
	-Wl,--version-script=$(srcdir)/tests/verbs/double/old.map

if HAVE_CRITERION
check_PROGRAMS += tests/verbs/suite
TESTS += $(verbs_tests)
tests_verbs_suite_SOURCES = tests/verbs/faults.c tests/verbs/flow.c tests/verbs/ports.c \
	tests/verbs/regions.c tests/verbs/rig.c tests/verbs/rig.h
tests_verbs_suite_CPPFLAGS = $(criterion_cppflags)
tests_verbs_suite_LDADD = libcore.la $(CRITERION_LIBS)
tests_verbs_suite_LDFLAGS = -no-install

check_PROGRAMS += tests/verbs/outages
tests_verbs_outages_SOURCES = tests/verbs/outages.c tests/network/cluster.c tests/network/cluster.h
tests_verbs_outages_CPPFLAGS = $(criterion_cppflags)
tests_verbs_outages_LDADD = libcore.la $(CRITERION_LIBS) -ldl
tests_verbs_outages_LDFLAGS = -no-install

# Whole jobs on the library as it ships.
check_PROGRAMS += tests/verbs/jobs
tests_verbs_jobs_SOURCES = tests/verbs/jobs.c tests/experts/batch.c tests/experts/scenario.c \
	$(job_sources)
tests_verbs_jobs_CPPFLAGS = $(criterion_cppflags)
tests_verbs_jobs_CFLAGS = $(AM_CFLAGS) -ffp-contract=off
tests_verbs_jobs_LDADD = libnccl.la $(CRITERION_LIBS) -ldl -lm
tests_verbs_jobs_LDFLAGS = -no-install
endif
endif
