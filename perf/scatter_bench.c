#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclScatter(call->send, call->receive, call->count, call->type, call->root, call->comm,
                       call->stream);
}

static void expect(const struct pattern *pattern, int rank, int root, size_t count, char *result)
{
    pattern_input(pattern, root, rank * count, count, result);
}

int main(int argc, char **argv)
{
    static const struct collective scatter = {
        .name = "scatter_bench",
        .has_root = true,
        .defined_in_place = true,
        .shape = shape_many_to_one,
        .bus_factor = bus_all_but_own,
        .run = run,
        .expect = expect,
    };
    return bench_main(&scatter, argc, argv);
}
