#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclReduce(call->send, call->receive, call->count, call->type, call->op, call->root,
                      call->comm, call->stream);
}

int main(int argc, char **argv)
{
    static const struct collective reduce = {
        .name = "reduce_bench",
        .reduces = true,
        .has_root = true,
        .only_root_receives = true,
        .defined_in_place = true,
        .shape = shape_one_to_one,
        .bus_factor = bus_whole,
        .run = run,
        .expect = expect_reduction,
    };
    return bench_main(&reduce, argc, argv);
}
