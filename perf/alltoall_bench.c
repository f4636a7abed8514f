#include "perf/harness/bench.h"

static struct shape shape(size_t elements, size_t element_size, int nranks)
{
    size_t count = block_count(elements, element_size, nranks);
    return (struct shape){.count = count, .send = count * nranks, .receive = count * nranks};
}

/* A rank's block for itself crosses no link. */
static double bus_factor(int nranks)
{
    return (nranks - 1.0) / nranks;
}

static ncclResult_t run(const struct call *call)
{
    return ncclAlltoAll(call->send, call->receive, call->count, call->type, call->comm,
                        call->stream);
}

static void expect(const struct pattern *pattern, int rank, size_t count, char *result)
{
    size_t block_bytes = count * pattern->type->size;
    for (int peer = 0; peer < pattern->nranks; peer++)
        pattern_input(pattern, peer, rank * count, count, result + peer * block_bytes);
}

int main(int argc, char **argv)
{
    static const struct collective alltoall = {
        .name = "alltoall_bench",
        .shape = shape,
        .bus_factor = bus_factor,
        .run = run,
        .expect = expect,
    };
    return bench_main(&alltoall, argc, argv);
}
