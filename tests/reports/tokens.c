/* Who is let in at NCCL_COMM_ID, here a port on loopback. */
#include "tests/reports/support.h"

#include <stdio.h>
#include <unistd.h>

static const char open_to_all[] = "Anyone who can reach NCCL_COMM_ID";

static void meet_with_no_id(void)
{
    static const char *const ids[] = {"TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "SLURM_JOB_ID",
                                      "OMPI_MCA_ess_base_jobid", "NCCL_TUTTI_JOB_TOKEN"};
    fix_address("127.0.0.1");
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        unsetenv(ids[i]);
    capture_log("INFO");
}

static void run_pair(void (*body)(struct rank *), const void *argument)
{
    run_job((struct job){&host_memory, .ranks = 2, .processes = true, .joins_itself = true,
                         .body = body, .argument = argument});
}

static ncclResult_t join_as(struct rank *rank, const char *variable, const char *value)
{
    setenv(variable, value, 1);
    require_ok(ncclGetUniqueId(&rank->id));
    return rank_join(rank, NULL);
}

/* Rank 1 first comes as a rank of another job, and of none. */
static void come_with_other_tokens(struct rank *rank)
{
    const char *variable = rank->job->argument;
    if (rank->rank == 1) {
        require_result(join_as(rank, variable, "other"), ncclInvalidUsage, "another job's token");
        require_result(join_as(rank, variable, ""), ncclInvalidUsage, "NCCL_TUTTI_JOB_TOKEN");
    }
    require_ok(join_as(rank, variable, "sesame"));
    add_up(rank);
}

Test(host, a_fixed_address_admits_only_the_jobs_token)
{
    static const char *const sources[][3] = {
        {"NCCL_TUTTI_JOB_TOKEN", "NO_LAUNCHER", "1"},
        {"TORCHELASTIC_RUN_ID", "WORLD_SIZE", "2"},
        {"PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE", "2"},
        {"SLURM_JOB_ID", "SLURM_STEP_NUM_TASKS", "2"},
        {"SLURM_JOB_ID", "SLURM_STEP_NUM_TASKS", "1"}, /* which has started torchrun */
    };
    setenv("LOCAL_WORLD_SIZE", "2", 1);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        meet_with_no_id();
        setenv(sources[i][1], sources[i][2], 1);
        run_pair(come_with_other_tokens, sources[i][0]);
        const char *log = log_so_far();
        cr_assert(times_logged("Turned away a caller") == 1 && !strstr(log, open_to_all) &&
                      !strstr(log, "sesame"),
                  "%s", log);
    }
}

static void come_from_two_jobs(struct rank *rank)
{
    require_ok(join_as(rank, "SLURM_JOB_ID", rank->rank ? "17" : "18"));
    add_up(rank);
}

Test(host, without_a_token_ranks_still_meet_and_are_warned_once)
{
    meet_with_no_id();
    setenv("SLURM_STEP_NUM_TASKS", "1", 1);
    setenv("TORCHELASTIC_RUN_ID", "none", 1);
    setenv("WORLD_SIZE", "2", 1);
    run_pair(come_from_two_jobs, NULL);
    cr_assert_eq(times_logged(open_to_all), 1, "%s", log_so_far());
}

/* The root listens to a rank once it has its place, and must not believe the length. */
static void announce_too_much(struct rank *rank)
{
    struct ticket ticket;
    memcpy(&ticket, &rank->id, sizeof ticket);
    if (rank->rank == 0) {
        rank_meet(rank);
        require_result(rank_join(rank, NULL), ncclRemoteError, "Protocol error");
        return;
    }
    struct hello hello = {ticket.token, .rank = 1, .ranks = 2, .version = WIRE_VERSION};
    struct stream root = wire_dial(&ticket.root, &(struct door){.guard = &(struct guard){0}});
    struct frame frame = {STATUS_SYSTEM, UINT32_MAX};
    struct patience patience = patience_of(60);
    require(wire_send(root, &hello, sizeof hello, patience) &&
                wire_send(root, &frame, sizeof frame, patience),
            "cannot call: %m");
    while (wire_receive(root, &(char){0}, 1, patience))
        continue;
    stream_hang_up(&root);
    rank_meet(rank);
}

Test(host, a_message_past_its_limit_ends_init)
{
    run_pair(announce_too_much, NULL);
}
