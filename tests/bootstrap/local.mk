# The rendezvous alone, with more ranks than a communicator could have here, and between hosts.
if HAVE_CRITERION
check_PROGRAMS += tests/bootstrap/suite
TESTS += tests/bootstrap/suite
tests_bootstrap_suite_SOURCES = tests/bootstrap/crowd.c tests/bootstrap/crowd.h \
	tests/bootstrap/failures.c tests/bootstrap/hosts.c tests/bootstrap/scale.c \
	tests/support/complaint.c
tests_bootstrap_suite_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_bootstrap_suite_LDADD = libcore.la $(CRITERION_LIBS)
tests_bootstrap_suite_LDFLAGS = -no-install -Wl,--wrap=connect,--wrap=send,--wrap=sendmsg
endif
