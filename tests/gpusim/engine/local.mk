noinst_LTLIBRARIES += tests/gpusim/engine/libengine.la
tests_gpusim_engine_libengine_la_SOURCES = \
	tests/gpusim/engine/access.c \
	tests/gpusim/engine/access.h \
	tests/gpusim/engine/actor.c \
	tests/gpusim/engine/actor.h \
	tests/gpusim/engine/arena.c \
	tests/gpusim/engine/arena.h \
	tests/gpusim/engine/builtins.c \
	tests/gpusim/engine/code.h \
	tests/gpusim/engine/counts.c \
	tests/gpusim/engine/decode.c \
	tests/gpusim/engine/decode.h \
	tests/gpusim/engine/engine.h \
	tests/gpusim/engine/glances.c \
	tests/gpusim/engine/host.c \
	tests/gpusim/engine/host.h \
	tests/gpusim/engine/hostile.c \
	tests/gpusim/engine/hostile.h \
	tests/gpusim/engine/knowledge.c \
	tests/gpusim/engine/knowledge.h \
	tests/gpusim/engine/lanes.h \
	tests/gpusim/engine/launch.c \
	tests/gpusim/engine/ledger.c \
	tests/gpusim/engine/ledger.h \
	tests/gpusim/engine/lexer.c \
	tests/gpusim/engine/lexer.h \
	tests/gpusim/engine/ops_atomic.c \
	tests/gpusim/engine/ops_barrier.c \
	tests/gpusim/engine/ops_compare.c \
	tests/gpusim/engine/ops_control.c \
	tests/gpusim/engine/ops_convert.c \
	tests/gpusim/engine/ops_float.c \
	tests/gpusim/engine/ops_integer.c \
	tests/gpusim/engine/ops_memory.c \
	tests/gpusim/engine/ops_move.c \
	tests/gpusim/engine/ops_warp.c \
	tests/gpusim/engine/order.c \
	tests/gpusim/engine/order.h \
	tests/gpusim/engine/parse.c \
	tests/gpusim/engine/polls.c \
	tests/gpusim/engine/program.c \
	tests/gpusim/engine/program.h \
	tests/gpusim/engine/races.c \
	tests/gpusim/engine/races.h \
	tests/gpusim/engine/registers.c \
	tests/gpusim/engine/signals.c \
	tests/gpusim/engine/support.c \
	tests/gpusim/engine/support.h \
	tests/gpusim/engine/tasks.c \
	tests/gpusim/engine/tracking.h \
	tests/gpusim/engine/types.c \
	tests/gpusim/engine/types.h \
	tests/gpusim/engine/variables.c \
	tests/gpusim/engine/warp.c \
	tests/gpusim/engine/warp.h \
	tests/gpusim/engine/watch.c \
	tests/gpusim/engine/watch.h
# Handlers are loops over lanes, which these flags let the compiler vectorise; none changes a result.
tests_gpusim_engine_libengine_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -ftree-vectorize \
	-fpeel-loops -fno-tree-loop-distribute-patterns -fno-trapping-math -fno-math-errno \
	-fno-strict-aliasing -ffp-contract=off
tests_gpusim_engine_libengine_la_LIBADD = -lm

check_PROGRAMS += tests/gpusim/engine/tests/arithmetic
TESTS += tests/gpusim/engine/tests/arithmetic.test
EXTRA_DIST += tests/gpusim/engine/tests/arithmetic.cu tests/gpusim/engine/tests/arithmetic.test
tests_gpusim_engine_tests_arithmetic_SOURCES =
tests/gpusim/engine/tests/arithmetic$(EXEEXT): tests/gpusim/engine/tests/arithmetic.cu
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(NVCC) -cudart shared --no-compress --extended-lambda -std=c++17 -O1 -o $@ $< \
		-Xcompiler -ffp-contract=off -gencode arch=compute_80,code=compute_80 \
		-gencode arch=compute_90,code=compute_90

if HAVE_CRITERION
check_PROGRAMS += tests/gpusim/engine/tests/engine_test
TESTS += tests/gpusim/engine/tests/engine_test
tests_gpusim_engine_tests_engine_test_SOURCES = \
	tests/gpusim/engine/tests/counts_test.c \
	tests/gpusim/engine/tests/execution_test.c \
	tests/gpusim/engine/tests/litmus_test.c \
	tests/gpusim/engine/tests/outcome_test.c \
	tests/gpusim/engine/tests/phrases.h \
	tests/gpusim/engine/tests/rig.c \
	tests/gpusim/engine/tests/rig.h \
	tests/gpusim/engine/tests/strictness_test.c
tests_gpusim_engine_tests_engine_test_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
# Scenarios leave out the fields that they do not need.
tests_gpusim_engine_tests_engine_test_CFLAGS = $(AM_CFLAGS) -Wno-missing-field-initializers
tests_gpusim_engine_tests_engine_test_LDADD = tests/gpusim/engine/libengine.la $(CRITERION_LIBS)
endif
