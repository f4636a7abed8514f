# Faults that users of other libraries have reported. tests/reports.tsv says which test covers which.
EXTRA_DIST += tests/reports.tsv tests/reports/test_index.py tests/reports/host.test \
	tests/reports/gpu.test
TESTS += tests/reports/test_index.py
.PHONY: check-large

if HAVE_CRITERION
check_PROGRAMS += tests/reports/suite
TESTS += tests/reports/host.test
tests_reports_suite_SOURCES = tests/reports/accuracy.c tests/reports/descriptors.c \
	tests/reports/large.c \
	tests/reports/neighbours.c tests/reports/ports.c tests/reports/shortages.c \
	tests/reports/start.c tests/reports/support.c tests/reports/support.h tests/reports/tokens.c \
	$(job_sources)
tests_reports_suite_CPPFLAGS = $(criterion_cppflags) $(HWLOC_CFLAGS)
tests_reports_suite_LDADD = libcore.la $(CRITERION_LIBS) $(HWLOC_LIBS)
tests_reports_suite_LDFLAGS = -no-install -Wl,--wrap=clerk_open,--wrap=hwloc_topology_load \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=mmap,--wrap=pthread_create \
	-Wl,--wrap=socket,--wrap=bind,--wrap=listen,--wrap=connect,--wrap=accept4 \
	-Wl,--wrap=sendmsg,--wrap=recvmsg,--wrap=getifaddrs,--wrap=getentropy \
	-Wl,--wrap=memfd_create,--wrap=posix_fallocate

if HAVE_CUDA
tests_reports_suite_SOURCES += tests/reports/buffers.c tests/reports/endings.c \
	tests/reports/overlap.c
TESTS += tests/reports/gpu.test
endif

# Buffers around 2 GiB and 4 GiB. It needs 17 GiB of memory.
check-large: all
	$(MAKE) $(AM_MAKEFLAGS) tests/reports/suite
	tests/reports/suite --jobs 1 --filter 'large/*'
if HAVE_CUDA
	tests/gpusim/run --machine hgx-h100 -- tests/reports/suite --jobs 1 --filter 'large_gpu/*'
endif
endif
