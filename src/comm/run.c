#include "src/comm/run.h"

#include "src/base/log.h"
#include "src/comm/executor.h"

#include <inttypes.h>

static enum status run(struct comm *comm, const struct call *call)
{
    TRY(comm_check_usable(comm));
    if (comm->options.ranks == 1 && call->send == call->recv &&
        call->reduction.scale.scaling == SCALING_NONE)
        return STATUS_OK;

    struct plan plan = plan_call(&comm->model, call);
    if (log_wants(LOG_TRACE))
        log_line(LOG_TRACE, "Rank %u runs %s on %" PRIu64 " bytes: lanes %u, chunk %u bytes.",
                 comm->options.rank, algorithm_name(plan.algorithm), call->bytes, plan.work.lanes,
                 plan.work.chunk_bytes);
    TRY(comm->executor->run(comm, &plan, call->stream));
    return comm_check_usable(comm);
}

enum status comm_run(struct comm *comm, const struct call *calls, size_t count)
{
    enum status status = STATUS_OK;
    pthread_mutex_lock(&comm->in_use);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = run(comm, &calls[i]);
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

enum status comm_estimate(const struct comm *comm, const struct call *calls, size_t count,
                          double *microseconds)
{
    *microseconds = 0;
    for (size_t i = 0; i < count; i++)
        *microseconds += plan_call(&comm->model, &calls[i]).microseconds;
    return STATUS_OK;
}
