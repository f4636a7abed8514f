# Sharing GPU memory with other hosts and with NICs, below the communicator.
EXTRA_DIST += tests/mapping/machines.test

if HAVE_CRITERION
if HAVE_CUDA
check_PROGRAMS += tests/mapping/suite
TESTS += tests/mapping/machines.test
tests_mapping_suite_SOURCES = tests/mapping/sharing.c
tests_mapping_suite_CPPFLAGS = $(criterion_cppflags)
tests_mapping_suite_LDADD = libcore.la $(CRITERION_LIBS) -ldl
tests_mapping_suite_LDFLAGS = -no-install
endif
endif
