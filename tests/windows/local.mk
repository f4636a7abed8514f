# Windows, and the collectives on them. docs/testing.md describes the tests.
EXTRA_DIST += tests/windows/gpu.test tests/windows/test_window_counts.py
TESTS += tests/windows/test_window_counts.py

if HAVE_CRITERION
if HAVE_CUDA
check_PROGRAMS += tests/windows/suite
TESTS += tests/windows/gpu.test
tests_windows_suite_SOURCES = tests/windows/collectives.c tests/windows/endings.c \
	tests/windows/fallbacks.c tests/windows/pane.c tests/windows/pane.h \
	tests/windows/registration.c $(job_sources)
tests_windows_suite_CPPFLAGS = $(criterion_cppflags)
tests_windows_suite_LDADD = libnccl.la $(CRITERION_LIBS) -ldl -lm
tests_windows_suite_LDFLAGS = -no-install

# Every test on every kind of machine that has windows.
check-windows: all
	$(MAKE) $(AM_MAKEFLAGS) tests/windows/suite
	EVERYTHING=1 $(srcdir)/tests/windows/gpu.test
endif
endif
