#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclReduceScatter(call->send, call->receive, call->count, call->type, call->op,
                             call->comm, call->stream);
}

static void expect(const struct pattern *pattern, int rank, int root, size_t count, char *result)
{
    (void)root;
    pattern_reduction(pattern, rank * count, count, result);
}

int main(int argc, char **argv)
{
    static const struct collective reducescatter = {
        .name = "reducescatter_bench",
        .reduces = true,
        .defined_in_place = true,
        .shape = shape_many_to_one,
        .bus_factor = bus_all_but_own,
        .run = run,
        .expect = expect,
    };
    return bench_main(&reducescatter, argc, argv);
}
