#include "perf/harness/bench.h"

static struct shape shape(size_t elements, size_t element_size, int nranks)
{
    (void)element_size;
    (void)nranks;
    return (struct shape){.count = elements, .send = elements, .receive = elements};
}

/* A reduce-scatter and an all-gather each move all but one of the blocks. */
static double bus_factor(int nranks)
{
    return 2.0 * (nranks - 1) / nranks;
}

static ncclResult_t run(const struct call *call)
{
    return ncclAllReduce(call->send, call->receive, call->count, call->type, call->op, call->comm,
                         call->stream);
}

static void expect(const struct pattern *pattern, int rank, size_t count, char *result)
{
    (void)rank;
    pattern_reduction(pattern, 0, count, result);
}

int main(int argc, char **argv)
{
    static const struct collective allreduce = {
        .name = "allreduce_bench",
        .reduces = true,
        .defined_in_place = true,
        .shape = shape,
        .bus_factor = bus_factor,
        .run = run,
        .expect = expect,
    };
    return bench_main(&allreduce, argc, argv);
}
