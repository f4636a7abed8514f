#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclAllGather(call->send, call->receive, call->count, call->type, call->comm,
                         call->stream);
}

int main(int argc, char **argv)
{
    static const struct collective allgather = {
        .name = "allgather_bench",
        .defined_in_place = true,
        .shape = shape_one_to_many,
        .bus_factor = bus_all_but_own,
        .run = run,
        .expect = expect_every_input,
    };
    return bench_main(&allgather, argc, argv);
}
