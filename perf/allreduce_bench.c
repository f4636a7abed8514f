#include "perf/harness/bench.h"

/* A reduce-scatter, then an all-gather. */
static double bus_factor(int nranks)
{
    return 2 * bus_all_but_own(nranks);
}

static ncclResult_t run(const struct call *call)
{
    return ncclAllReduce(call->send, call->receive, call->count, call->type, call->op, call->comm,
                         call->stream);
}

int main(int argc, char **argv)
{
    static const struct collective allreduce = {
        .name = "allreduce_bench",
        .reduces = true,
        .defined_in_place = true,
        .shape = shape_one_to_one,
        .bus_factor = bus_factor,
        .run = run,
        .expect = expect_reduction,
    };
    return bench_main(&allreduce, argc, argv);
}
