# One conformance suite for every transport. TRANSPORT picks one, as NCCL_NET spells it.
network_tests = tests/network/tcp4.test tests/network/tcp6.test tests/network/ucx.test \
	tests/network/rails.test tests/network/failover.test
EXTRA_DIST += $(network_tests)

if HAVE_CRITERION
check_PROGRAMS += tests/network/suite
TESTS += $(network_tests)
tests_network_suite_SOURCES = tests/network/calls.c tests/network/cluster.c \
	tests/network/cluster.h tests/network/endings.c tests/network/loading.c tests/network/puts.c \
	tests/network/sharing.c tests/network/winding.c tests/network/winding.h tests/network/wraps.c
tests_network_suite_CPPFLAGS = $(criterion_cppflags)
tests_network_suite_LDADD = libcore.la $(CRITERION_LIBS) -ldl
tests_network_suite_LDFLAGS = -no-install
if HAVE_VERBS
tests_network_suite_CPPFLAGS += -DTUTTI_HAVE_VERBS
endif
if HAVE_UCX
tests_network_suite_CPPFLAGS += -DTUTTI_HAVE_UCX $(UCX_CFLAGS)
endif

# What needs a network namespace of its own.
check_PROGRAMS += tests/network/rails
tests_network_rails_SOURCES = tests/network/rails.c tests/network/cluster.c \
	tests/network/cluster.h tests/network/failover.c
tests_network_rails_CPPFLAGS = $(criterion_cppflags)
tests_network_rails_LDADD = libcore.la $(CRITERION_LIBS)
tests_network_rails_LDFLAGS = -no-install
endif
