#include "perf/harness/bench.h"

static ncclResult_t run(const struct call *call)
{
    return ncclAlltoAll(call->send, call->receive, call->count, call->type, call->comm,
                        call->stream);
}

static void expect(const struct pattern *pattern, int rank, int root, size_t count, char *result)
{
    (void)root;
    size_t block_bytes = count * pattern->type->size;
    for (int peer = 0; peer < pattern->nranks; peer++)
        pattern_input(pattern, peer, rank * count, count, result + peer * block_bytes);
}

int main(int argc, char **argv)
{
    static const struct collective alltoall = {
        .name = "alltoall_bench",
        .has_matrix = true,
        .shape = shape_many_to_many,
        .bus_factor = bus_all_but_own,
        .run = run,
        .expect = expect,
    };
    return bench_main(&alltoall, argc, argv);
}
