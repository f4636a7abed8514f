# The benchmarks: one small file for each collective, on one harness.
noinst_LTLIBRARIES += perf/libharness.la
perf_libharness_la_SOURCES = \
	perf/harness/bench.c perf/harness/bench.h perf/harness/clock.h \
	perf/harness/element.c perf/harness/element.h perf/harness/gpu.c perf/harness/host.c \
	perf/harness/job.c perf/harness/job.h perf/harness/link.c perf/harness/link.h \
	perf/harness/meeting.c perf/harness/meeting.h perf/harness/relay.c perf/harness/relay.h \
	perf/harness/json.c perf/harness/json.h perf/harness/launch.c perf/harness/launch.h \
	perf/harness/measure.c perf/harness/measure.h perf/harness/memory.h \
	perf/harness/options.c perf/harness/options.h perf/harness/pattern.c perf/harness/pattern.h \
	perf/harness/plan.c perf/harness/plan.h perf/harness/report.c perf/harness/report.h \
	perf/harness/shapes.c perf/harness/chart.c perf/harness/chart.h \
	perf/harness/html.c perf/harness/html.h perf/harness/library.c perf/harness/library.h \
	perf/harness/matrix.c perf/harness/matrix.h perf/harness/output.c perf/harness/output.h \
	perf/harness/pairs.c perf/harness/pairs.h perf/harness/progress.c perf/harness/progress.h \
	perf/harness/rival.c perf/harness/rival.h \
	perf/harness/table.c perf/harness/table.h perf/harness/team.c perf/harness/team.h \
	perf/harness/trial.c perf/harness/trial.h perf/harness/worker.c perf/harness/worker.h
perf_libharness_la_CPPFLAGS = $(AM_CPPFLAGS) -DTUTTI_NO_CUDA_HEADERS $(JANSSON_CFLAGS)
perf_libharness_la_LIBADD = $(JANSSON_LIBS) -ldl -lm

# Besides libtool's absolute path, so that an installed tree can be moved.
BENCH_LINK_FLAGS = -Wl,-rpath,'$$ORIGIN/../lib/tutti'

bin_PROGRAMS += perf/allgather_bench perf/allreduce_bench perf/alltoall_bench \
	perf/broadcast_bench perf/gather_bench perf/reduce_bench perf/reducescatter_bench \
	perf/scatter_bench perf/sendrecv_bench
perf_allgather_bench_LDADD = perf/libharness.la libnccl.la
perf_allgather_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_allreduce_bench_LDADD = perf/libharness.la libnccl.la
perf_allreduce_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_alltoall_bench_LDADD = perf/libharness.la libnccl.la
perf_alltoall_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_broadcast_bench_LDADD = perf/libharness.la libnccl.la
perf_broadcast_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_gather_bench_LDADD = perf/libharness.la libnccl.la
perf_gather_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_reduce_bench_LDADD = perf/libharness.la libnccl.la
perf_reduce_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_reducescatter_bench_LDADD = perf/libharness.la libnccl.la
perf_reducescatter_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_scatter_bench_LDADD = perf/libharness.la libnccl.la
perf_scatter_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
perf_sendrecv_bench_LDADD = perf/libharness.la libnccl.la
perf_sendrecv_bench_LDFLAGS = $(BENCH_LINK_FLAGS)

bin_PROGRAMS += perf/moe_bench
perf_moe_bench_SOURCES = perf/moe_bench.c perf/moe/batch.c perf/moe/batch.h perf/moe/layer.c \
	perf/moe/layer.h
perf_moe_bench_CPPFLAGS = $(AM_CPPFLAGS) -DTUTTI_NO_CUDA_HEADERS
perf_moe_bench_LDADD = perf/libharness.la libnccl.la -lm
perf_moe_bench_LDFLAGS = $(BENCH_LINK_FLAGS)
