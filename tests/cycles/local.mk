# That communicators leave nothing behind, however many come and go.
EXTRA_DIST += tests/cycles/cycles.test
.PHONY: check-cycles

if HAVE_CRITERION
check_PROGRAMS += tests/cycles/suite
TESTS += tests/cycles/cycles.test
tests_cycles_suite_SOURCES = tests/cycles/cycles.c $(job_sources)
tests_cycles_suite_CPPFLAGS = $(criterion_cppflags)
tests_cycles_suite_LDADD = libnccl.la $(CRITERION_LIBS) -ldl -lm
tests_cycles_suite_LDFLAGS = -no-install

check-cycles: all
	$(MAKE) $(AM_MAKEFLAGS) tests/cycles/suite
	NCCL_CONF_FILE=/dev/null CYCLES=$${CYCLES:-1000} $(srcdir)/tests/cycles/cycles.test
endif
