# Faults at random moments. docs/testing.md describes the runs.
EXTRA_DIST += tests/chaos/chaos.py tests/chaos/scenario.py tests/chaos/stage.py \
	tests/chaos/slice.test
.PHONY: check-chaos

if HAVE_CRITERION
check_PROGRAMS += tests/chaos/rank
TESTS += tests/chaos/slice.test
tests_chaos_rank_SOURCES = tests/chaos/rank.c tests/chaos/sabotage.c tests/support/memory.c
tests_chaos_rank_CPPFLAGS = $(criterion_cppflags)
tests_chaos_rank_LDADD = libnccl.la -ldl
tests_chaos_rank_LDFLAGS = -no-install -export-dynamic

check-chaos: all
	$(MAKE) $(AM_MAKEFLAGS) tests/chaos/rank
	$(PY_LOG_COMPILER) $(srcdir)/tests/chaos/chaos.py $${SEED:-$$(date +%s)} $${RUNS:-1000}
endif
