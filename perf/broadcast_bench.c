#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclBroadcast(call->send, call->receive, call->count, call->type, call->root, call->comm,
                         call->stream);
}

static void expect(const struct pattern *pattern, int rank, int root, size_t count, char *result)
{
    (void)rank;
    pattern_input(pattern, root, 0, count, result);
}

int main(int argc, char **argv)
{
    static const struct collective broadcast = {
        .name = "broadcast_bench",
        .has_root = true,
        .defined_in_place = true,
        .shape = shape_one_to_one,
        .bus_factor = bus_whole,
        .run = run,
        .expect = expect,
    };
    return bench_main(&broadcast, argc, argv);
}
