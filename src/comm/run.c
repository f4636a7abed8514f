#include "src/comm/run.h"

#include "algorithms/windows/plan.h"
#include "src/comm/alarm.h"
#include "src/comm/executor.h"
#include "src/comm/health/watch.h"

static enum status run(struct comm *comm, const struct call *calls, size_t count)
{
    struct schedule schedule;
    alarm_heed(comm);
    TRY(comm_check_usable(comm));
    TRY(schedule_open(&schedule, &comm->model, comm->options.rank, calls, count));
    struct journal *journal = watch_journal(comm);
    if (journal)
        comm_domain(comm)->entry = journal_add_group(journal, calls, count, &schedule.digest);
    enum status status = comm->executor->run(comm, &schedule, calls, count);
    if (journal && schedule.captured)
        journal_keep(journal, comm_domain(comm)->entry);
    if (journal && (schedule.captured || status != STATUS_OK))
        journal_lose_count(journal);
    comm->failed_launch.status = STATUS_OK;
    if (status == STATUS_CUDA && !schedule.captured)
        failure_keep_first(&comm->failed_launch, status);
    schedule_close(&schedule);
    alarm_heed(comm);
    return status == STATUS_OK ? comm_check_usable(comm) : status;
}

enum status comm_run(struct comm *comm, const struct call *calls, size_t count)
{
    pthread_mutex_lock(&comm->in_use);
    enum status status = run(comm, calls, count);
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

void comm_skip(struct comm *comm, const struct call *empty)
{
    struct journal *journal = watch_journal(comm);
    if (journal)
        journal_add(journal, signature_of(empty));
}

enum status comm_estimate(const struct comm *comm, const struct call *calls, size_t count,
                          double *microseconds)
{
    struct schedule schedule;
    union batch batch;
    TRY(schedule_open(&schedule, &comm->model, comm->options.rank, calls, count));
    while (schedule_next(&schedule, &batch))
        continue;
    *microseconds = schedule.microseconds;
    for (size_t i = 0; i < count; i++)
        *microseconds +=
            calls[i].placement.lanes ? passage_microseconds(&comm->model, &calls[i]) : 0;
    schedule_close(&schedule);
    return STATUS_OK;
}
