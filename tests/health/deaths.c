/* Ranks that die or leave, while they are needed and after that. */
#include "tests/health/ward.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { VICTIM = 2 };

static const struct attempt small_sum = {ALLREDUCE, 16, ncclFloat, .op = ncclSum};

static void run_processes(const struct memory *memory, const char *hosts,
                          void (*body)(struct rank *rank), const void *argument)
{
    use_small_arena("2", "16K");
    run_job((struct job){memory, .ranks = 3, .processes = true, .body = body, argument,
                         .hosts = hosts});
}

static void require_victim_named(const struct bed *bed, const char *fate, const char *call)
{
    char host[128] = "";
    gethostname(host, sizeof host - 1);
    const char *common_name = strchr(host, '-') ? strchr(host, '-') + 1 : host;
    require_failure(bed, ncclRemoteError, "Rank 2 (process ", common_name, fate, call);
}

/* ---- Needed ---- */

static void shrink_and_go_on(struct rank *rank)
{
    ncclComm_t parent = rank->comm;
    require_ok(ncclCommShrink(parent, &(int){VICTIM}, 1, &rank->comm, NULL, NCCL_SHRINK_ABORT));
    require_ok(ncclCommDestroy(parent));
    rank->ranks--;
    run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 1000}, 1);
}

static void lose_and_shrink(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    attempt(&bed, small_sum);
    require_ok(settle(&bed));
    if (rank->rank == VICTIM)
        die();
    attempt(&bed, small_sum);
    require_victim_named(&bed, "has died", "ncclAllReduce(count=16, float32, sum)");
    bed_release(&bed);
    shrink_and_go_on(rank);
}

TestOnBoth(survivors_shrink_and_go_on)
{
    run_processes(memory, NULL, lose_and_shrink, NULL);
}

TestOnBoth(survivors_on_other_hosts_shrink_and_go_on)
{
    run_processes(memory, "011", lose_and_shrink, NULL);
    run_processes(memory, "001", lose_and_shrink, NULL);
}

struct need {
    struct attempt call;
    const char *text;
};

/* Rank 1 makes no call. It is alive, and rank 0 may be waiting for it too. */
static void need_the_dead(struct rank *rank)
{
    const struct need *need = rank->job->argument;
    struct bed bed = bed_make(rank);
    rank_meet(rank);
    if (rank->rank == VICTIM)
        die();
    if (rank->rank == 0)
        attempt(&bed, need->call);
    require_victim_named(&bed, "rank 0 needs it", need->text);
    bed_release(&bed);
}

static const struct need needs[] = {
    {{ALLTOALL, 4, .type = ncclInt8}, "ncclAlltoAll(count=4, int8)"},
    {{ALLREDUCE, 100000, ncclFloat, .op = ncclMax}, "ncclAllReduce(count=100000, float32, max)"},
    {{MESSAGE, 8, ncclHalf, .root = VICTIM, true}, "ncclRecv(count=8, float16, peer=2)"},
    {{MESSAGE, 200000, ncclInt32, .root = VICTIM}, "ncclSend(count=200000, int32, peer=2)"},
};

TestOnBoth(a_bystander_hears_of_a_death_and_does_not_hide_it)
{
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        run_processes(memory, NULL, need_the_dead, &needs[i]);
}

TestOnBoth(a_message_needs_a_dead_rank_on_another_host)
{
    run_processes(memory, "001", need_the_dead, &needs[2]);
    run_processes(memory, "001", need_the_dead, &needs[3]);
}

static void *die_soon(void *argument)
{
    (void)argument;
    pause_for(0.2);
    die();
}

static void work_until_a_death(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    rank_meet(rank);
    if (rank->rank == VICTIM)
        pthread_create(&(pthread_t){0}, NULL, die_soon, NULL);
    do
        attempt(&bed, (struct attempt){ALLREDUCE, 20000, ncclFloat, .op = ncclSum});
    while (settle(&bed) == ncclSuccess);
    require_victim_named(&bed, "has died", "ncclAllReduce(count=20000");
    bed_release(&bed);
}

TestOnBoth(a_rank_dies_in_the_middle_of_a_call)
{
    run_processes(memory, NULL, work_until_a_death, NULL);
    run_processes(memory, "012", work_until_a_death, NULL);
}

struct farewell {
    ncclResult_t (*leave)(ncclComm_t comm);
    const char *fate;
};

static ncclResult_t revoke_comm(ncclComm_t comm)
{
    return ncclCommRevoke(comm, NCCL_REVOKE_DEFAULT);
}

static void leave_early(struct rank *rank)
{
    const struct farewell *farewell = rank->job->argument;
    struct bed bed = bed_make(rank);
    if (rank->rank == VICTIM) {
        require_ok(farewell->leave(rank->comm));
        if (farewell->leave == ncclCommAbort || farewell->leave == ncclCommDestroy)
            rank->comm = NULL;
    } else {
        attempt(&bed, small_sum);
        require_victim_named(&bed, farewell->fate, "ncclAllReduce");
    }
    rank_meet(rank);
    bed_release(&bed);
}

TestOnBoth(a_rank_leaves_while_it_is_needed)
{
    static const struct farewell farewells[] = {{ncclCommAbort, "has ended its communicator"},
                                                {ncclCommDestroy, "has ended its communicator"},
                                                {ncclCommFinalize, "has finalized"},
                                                {revoke_comm, "has revoked"}};
    for (size_t i = 0; i < sizeof farewells / sizeof *farewells; i++)
        run_processes(memory, NULL, leave_early, &farewells[i]);
}

/* As a data loader's worker does, the child holds copies of the dead rank's sockets. */
static void die_leaving_a_child(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    attempt(&bed, small_sum);
    require_ok(settle(&bed));
    if (rank->rank == VICTIM && fork() > 0)
        die();
    if (rank->rank != VICTIM) {
        attempt(&bed, small_sum);
        require_victim_named(&bed, "has died", "ncclAllReduce");
    }
    rank_meet(rank);
    if (rank->rank == VICTIM)
        die();
    bed_release(&bed);
}

Test(host, a_forked_child_does_not_keep_a_dead_rank_alive)
{
    run_processes(&host_memory, NULL, die_leaving_a_child, NULL);
    run_processes(&host_memory, "001", die_leaving_a_child, NULL);
}

/* Each waits for the next, and exits as soon as it fails. So all but one lose a neighbour too. */
static void fall_like_dominoes(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    rank_meet(rank);
    if (rank->rank != VICTIM) {
        int next = (rank->rank + 1) % rank->ranks;
        attempt(&bed, (struct attempt){MESSAGE, 1, ncclInt8, .root = next, true});
        require_victim_named(&bed, "rank 1 needs it", "ncclRecv");
    }
    die();
}

Test(host, all_report_the_first_cause)
{
    const char *hosts[] = {NULL, "0123456789:;<=>?@ABC"};
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        run_job((struct job){&host_memory, .ranks = 20, .processes = true,
                             .body = fall_like_dominoes, .hosts = hosts[i]});
}

static void split_without_the_first(struct rank *rank)
{
    rank_meet(rank);
    if (rank->rank == 0)
        die();
    double began = seconds_now();
    require_result(ncclCommSplit(rank->comm, 0, 0, &(ncclComm_t){NULL}, NULL), ncclRemoteError,
                   "Rank 0 of the parent cannot be reached");
    require(seconds_now() < began + 5, "that took too long");
}

Test(host, a_split_does_not_wait_for_a_dead_first_rank)
{
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "20", 1);
    run_processes(&host_memory, NULL, split_without_the_first, NULL);
}

/* ---- Not needed ---- */

/* What the victim sent is taken long after it has gone, in a call that waits for a late rank. */
static void outlive(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    struct attempt message = {MESSAGE, 100, ncclInt8, .root = 0};
    attempt(&bed, small_sum);
    if (rank->rank == 1)
        pause_for(3);
    require_ok(ncclGroupStart());
    for (int peer = 1; peer < rank->ranks && rank->rank == 0; peer++)
        attempt(&bed, (struct attempt){MESSAGE, 100, ncclInt8, .root = peer, true, 100 * peer});
    if (rank->rank > 0)
        attempt(&bed, message);
    require_ok(ncclGroupEnd());
    require_ok(settle(&bed));
    if (rank->rank == VICTIM)
        die();
    bed_release(&bed);
}

TestOnBoth(a_rank_that_leaves_after_its_last_call_harms_nobody)
{
    run_processes(memory, NULL, outlive, NULL);
}

TestOnBoth(a_rank_that_leaves_after_its_last_call_harms_no_other_host)
{
    run_processes(memory, "012", outlive, NULL);
}

#ifdef TUTTI_HAVE_CUDA
static void replay_without_the_dead(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    attempt(&bed, (struct attempt){ALLGATHER, 7, .type = ncclUint8});
    CUgraphExec graph = end_capture(rank->stream, &(size_t){0});
    attempt(&bed, small_sum);
    require_ok(settle(&bed));
    if (rank->rank == VICTIM)
        die();
    DRIVER(cuGraphLaunch, graph, rank->stream);
    require_victim_named(&bed, "has died", "ncclAllGather(count=7, uint8)");
    DRIVER(cuGraphExecDestroy, graph);
    bed_release(&bed);
}

static void destroy_with_work_left(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    rank_meet(rank);
    if (rank->rank != 0)
        die();
    attempt(&bed, small_sum);
    require_result(ncclCommDestroy(rank->comm), ncclRemoteError, "has died");
    rank->comm = NULL;
    bed_release(&bed);
}

Test(gpu, destroy_tells_that_its_drain_was_cut_short)
{
    run_processes(&gpu_memory, NULL, destroy_with_work_left, NULL);
}

Test(gpu, a_replayed_graph_names_the_dead_rank_and_its_call)
{
    run_processes(&gpu_memory, NULL, replay_without_the_dead, NULL);
}
#endif
