#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclGather(call->send, call->receive, call->count, call->type, call->root, call->comm,
                      call->stream);
}

int main(int argc, char **argv)
{
    static const struct collective gather = {
        .name = "gather_bench",
        .has_root = true,
        .only_root_receives = true,
        .defined_in_place = true,
        .shape = shape_one_to_many,
        .bus_factor = bus_all_but_own,
        .run = run,
        .expect = expect_every_input,
    };
    return bench_main(&gather, argc, argv);
}
