# TLS between hosts, and staying on one host without it.
TESTS += tests/tls/test_hosts.py
EXTRA_DIST += tests/tls/again.test tests/tls/packets.py tests/tls/rank.py tests/tls/test_hosts.py

if HAVE_CRITERION
if HAVE_OPENSSL
check_PROGRAMS += tests/tls/suite
TESTS += tests/tls/suite tests/tls/again.test
tests_tls_suite_SOURCES = tests/tls/keys.c tests/tls/links.c tests/tls/meddler.c \
	tests/tls/meddler.h tests/tls/meetings.c tests/tls/streams.c tests/tls/use_key.c \
	tests/tls/use_key.h tests/bootstrap/crowd.c tests/network/cluster.c \
	tests/support/complaint.c
tests_tls_suite_CPPFLAGS = $(criterion_cppflags)
tests_tls_suite_LDADD = libcore.la $(CRITERION_LIBS) -ldl
tests_tls_suite_LDFLAGS = -no-install
endif
endif
