#include "perf/harness/bench.h"

/* Around a ring. A call that fails inside the group fails its end too. */
static ncclResult_t run(const struct call *call)
{
    int next = (call->rank + 1) % call->nranks;
    int previous = (call->rank + call->nranks - 1) % call->nranks;
    ncclGroupStart();
    ncclSend(call->send, call->count, call->type, next, call->comm, call->stream);
    ncclRecv(call->receive, call->count, call->type, previous, call->comm, call->stream);
    return ncclGroupEnd();
}

static void expect(const struct pattern *pattern, int rank, int root, size_t count, char *result)
{
    (void)root;
    pattern_input(pattern, (rank + pattern->nranks - 1) % pattern->nranks, 0, count, result);
}

int main(int argc, char **argv)
{
    static const struct collective sendrecv = {
        .name = "sendrecv_bench",
        .shape = shape_one_to_one,
        .bus_factor = bus_whole,
        .run = run,
        .expect = expect,
    };
    return bench_main(&sendrecv, argc, argv);
}
