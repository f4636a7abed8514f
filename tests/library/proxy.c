/* The proxy's threads, the choice of transport, and peers in other domains that fail. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void run_on_two_hosts(const struct memory *memory, void (*body)(struct rank *), bool joins)
{
    use_small_arena("2", "1K");
    run_job((struct job){memory, .ranks = 2, .hosts = "01", .joins_itself = joins, .body = body});
}

static void add_up(const struct rank *rank)
{
    run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 700}, 1);
}

/* ---- Threads ---- */

struct activity {
    unsigned threads;
    unsigned long long rests, nanoseconds;
};

static bool scan(const char *task, const char *name, const char *key, unsigned long long *number)
{
    char path[128], line[256];
    snprintf(path, sizeof path, "%s/%s", task, name);
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    if (found)
        *number += strtoull(line + strlen(key), NULL, 10);
    if (file)
        fclose(file);
    return found;
}

/* Of this process's proxies so far. */
static struct activity activity(void)
{
    struct activity sum = {0};
    glob_t tasks;
    require(glob("/proc/self/task/*", 0, NULL, &tasks) == 0, "no threads are listed");
    for (char **task = tasks.gl_pathv; *task; task++) {
        if (!scan(*task, "comm", "tutti-proxy", &(unsigned long long){0}))
            continue;
        sum.threads++;
        require(scan(*task, "status", "voluntary_ctxt_switches:", &sum.rests) &&
                    scan(*task, "schedstat", "", &sum.nanoseconds),
                "%s has no statistics", *task);
    }
    globfree(&tasks);
    return sum;
}

static struct activity activity_in_half_a_second(void)
{
    struct activity before = activity();
    usleep(500000);
    struct activity after = activity();
    return (struct activity){after.threads, after.rests - before.rests,
                             after.nanoseconds - before.nanoseconds};
}

/* Sleeping, it looks for callers 20 times a second. The first looks may catch it still at work. */
static void require_sleep(void)
{
    struct activity seen;
    for (int looks = 0; looks < 5; looks++) {
        seen = activity_in_half_a_second();
        if (seen.threads == 1 && seen.rests > 0 && seen.rests < 20 && seen.nanoseconds < 5000000)
            return;
    }
    require(false, "%u proxies rested %llu times and ran for %llu ns", seen.threads, seen.rests,
            seen.nanoseconds);
}

static void share_a_sleeping_thread(struct rank *rank)
{
    struct rank children[16];
    for (struct rank *child = children; child < children + COUNT_OF(children); child++) {
        *child = *rank;
        require_ok(ncclCommSplit(rank->comm, 0, 0, &child->comm, NULL));
        add_up(child);
    }
    require_sleep();
    add_up(rank);
    for (struct rank *child = children; child < children + COUNT_OF(children); child++)
        require_ok(ncclCommDestroy(child->comm));
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    for (int looks = 0; activity().threads > 0; looks++, usleep(1000))
        require(looks < 5000, "a proxy has outlived its communicators");
}

Test(host, communicators_share_one_proxy_which_sleeps)
{
    setenv("NCCL_TUTTI_PROXY_SPIN", "20", 1);
    run_on_two_hosts(&host_memory, share_a_sleeping_thread, false);
}

/* A program may reset its GPU without destroying its communicators, which takes the desks away. */
static void lose_the_desks(struct rank *rank)
{
    void *desks = comm_domain(rank->comm->comm)->uplink.desks;
    add_up(rank);
    require_sleep();
    require(mprotect(desks, sizeof(struct desk), PROT_NONE) == 0, "the desks cannot be protected");
    require_sleep();
}

Test(host, an_idle_proxy_leaves_the_desks_alone)
{
    setenv("NCCL_TUTTI_PROXY_SPIN", "0", 1);
    run_on_two_hosts(&host_memory, lose_the_desks, false);
}

/* Were the proxy to serve them, it would spin through rank 0's wait for the late rank 1. */
static void serve_oneself(struct rank *rank)
{
    add_up(rank);
    require_sleep();
    rank_meet(rank);
    struct activity before = activity();
    usleep(rank->rank * 300000);
    for (int call = 0; call < 100; call++)
        add_up(rank);
    unsigned long long ran = activity().nanoseconds - before.nanoseconds;
    require(ran < 20000000, "the proxy ran for %llu ns", ran);
    require_sleep();
}

Test(host, a_host_rank_serves_its_own_calls_and_lets_the_proxy_sleep)
{
    setenv("NCCL_TUTTI_PROXY_SPIN", "600000", 1);
    run_on_two_hosts(&host_memory, serve_oneself, false);
}

#ifdef TUTTI_HAVE_CUDA

static void spin_after_work(struct rank *rank)
{
    require_sleep();
    rank_meet(rank);
    add_up(rank);
    rank_meet(rank);
    require(activity_in_half_a_second().rests == 0, "the proxy rested");
    rank_meet(rank);
}

Test(gpu, a_proxy_spins_after_work_for_as_long_as_it_is_told)
{
    setenv("NCCL_TUTTI_PROXY_SPIN", "600000", 1);
    run_on_two_hosts(&gpu_memory, spin_after_work, false);
}

static void nap_for_a_graph(struct rank *rank)
{
    struct trial trial = {ncclInt32, ncclSum, .count = 700};
    size_t nodes;
    trial_prepare(rank, &trial);
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    trial_issue(rank, &trial);
    CUgraphExec replay = end_capture(rank->stream, &nodes);
    for (int looks = 0; activity_in_half_a_second().rests < 100; looks++)
        require(looks < 5, "the proxy does not nap");
    DRIVER(cuGraphLaunch, replay, rank->stream);
    trial_check(rank, &trial);
    DRIVER(cuGraphExecDestroy, replay);
    require_sleep();
    trial_release(rank, &trial);
}

Test(gpu, a_proxy_naps_while_a_graph_exists)
{
    setenv("NCCL_TUTTI_PROXY_SPIN", "0", 1);
    run_on_two_hosts(&gpu_memory, nap_for_a_graph, false);
}

#endif

/* ---- Transports ---- */

static void differ_in_transport(struct rank *rank)
{
    setenv("NCCL_NET", rank->rank ? "UCX" : "Socket", 1);
    require_result(rank_join(rank, NULL), ncclInvalidUsage,
                   "NCCL_NET is Socket on rank 0 but UCX on rank 1");
}

static void refuse_a_plugin(struct rank *rank)
{
    require(rank_join(rank, NULL) != ncclSuccess &&
                strstr(ncclGetLastError(NULL), "NCCL_NET is \"AWS Libfabric\""),
            "init gave \"%s\"", ncclGetLastError(NULL));
}

static void use_no_network(struct rank *rank)
{
    add_up(rank);
}

static void insist_on_verbs(struct rank *rank)
{
    if (rank->rank == 1)
        setenv("NCCL_IB_DISABLE", "1", 1);
    require(rank_join(rank, NULL) != ncclSuccess &&
                strstr(ncclGetLastError(NULL), "The IB transport cannot be used: on rank "),
            "init gave \"%s\"", ncclGetLastError(NULL));
}

Test(host, the_transport_that_is_asked_for_is_used_or_refused)
{
    run_on_two_hosts(&host_memory, differ_in_transport, true);
    setenv("NCCL_NET", "IB", 1);
    run_on_two_hosts(&host_memory, insist_on_verbs, true);
    setenv("NCCL_NET", "AWS Libfabric", 1);
    run_on_two_hosts(&host_memory, refuse_a_plugin, true);
    run_job((struct job){&host_memory, .ranks = 2, .body = use_no_network});
}

/* ---- Failures ---- */

#define NEEDS_RANK_1 "has ended its communicator, but rank 0 needs it for ncclAllReduce"

static void require_breakage(struct rank *rank, const char *text)
{
    int *data = rank->memory->allocate(sizeof *data);
    ncclResult_t result =
        ncclAllReduce(data, data, 1, ncclInt32, ncclSum, rank->comm, rank->stream);
    rank->memory->read(&(int){0}, data, sizeof *data, rank->stream);
    require(result == ncclRemoteError || rank->memory != &host_memory, "the call gave %d", result);
    require_ok(ncclCommGetAsyncError(rank->comm, &result));
    require_result(result, ncclRemoteError, text);
    require_result(ncclAllReduce(data, data, 1, ncclInt32, ncclSum, rank->comm, rank->stream),
                   ncclRemoteError, text);
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
    rank->memory->release(data);
}

static void leave_early(struct rank *rank)
{
    add_up(rank);
    if (rank->rank == 0)
        require_breakage(rank, NEEDS_RANK_1);
}

static void leave_before_any_call(struct rank *rank)
{
    if (rank->rank == 1) {
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
    }
    rank_meet(rank);
    if (rank->rank == 0)
        require_breakage(rank, NEEDS_RANK_1);
}

TestOnBoth(a_peer_that_is_needed_and_gone_is_named)
{
    run_on_two_hosts(memory, leave_early, false);
    run_on_two_hosts(memory, leave_before_any_call, false);
}

/* Rank 1 exits the moment that its send has ended, and long before rank 0 asks for it. */
static void exit_after_sending(struct rank *rank)
{
    struct trial trial = {ncclUint8, .count = 20, .kind = MESSAGE, .root = 1, .peer = 0};
    if (rank->rank == 1) {
        run_trials(rank, &trial, 1);
        rank_meet(rank);
        _exit(0);
    }
    rank_meet(rank);
    usleep(200000);
    require(!*ncclGetLastError(NULL), "\"%s\" is no error yet", ncclGetLastError(NULL));
    run_trials(rank, &trial, 1);
    require_breakage(rank, NEEDS_RANK_1);
}

Test(host, a_peer_that_exits_after_its_last_call_harms_nobody)
{
    run_on_two_hosts(&host_memory, exit_after_sending, false);
}

/* Rank 0's own thread finds rank 2's link closed, while it waits for rank 1. */
static void lose_a_link_in_a_call(struct rank *rank)
{
    struct trial trial = {ncclUint8, .count = 20, .kind = MESSAGE, .root = 1, .peer = 0};
    add_up(rank);
    rank_meet(rank);
    usleep(rank->rank == 1 ? 500000 : rank->rank * 50000);
    if (rank->rank == 2)
        return;
    run_trials(rank, &trial, 1);
    require(!*ncclGetLastError(NULL), "\"%s\" is no error", ncclGetLastError(NULL));
}

Test(host, a_link_that_ends_unneeded_during_a_call_leaves_no_error)
{
    run_job((struct job){&host_memory, .ranks = 3, .hosts = "012", .body = lose_a_link_in_a_call});
}

/* Rank 0 is gone, rank 1 waits for it and then stays, and rank 2 waits for rank 1 alone. */
static void wait_in_a_chain(struct rank *rank)
{
    add_up(rank);
    if (rank->rank == 0) {
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
    } else {
        require_result(ncclRecv(&(int){0}, 1, ncclInt32, rank->rank - 1, rank->comm, NULL),
                       ncclRemoteError, "but rank 1 needs it for ncclRecv(count=1, int32, peer=0)");
    }
    rank_meet(rank);
}

Test(host, a_failure_spreads_to_those_who_wait_on_the_network)
{
    run_job((struct job){&host_memory, .ranks = 3, .hosts = "012", .body = wait_in_a_chain});
}

#ifdef TUTTI_HAVE_CUDA

/* The receive waits in one lane, and the send that follows it is in another. What that would send
 * is what the receive never wrote. */
static void revoke_before_a_send(struct rank *rank)
{
    int *data = rank->memory->allocate(sizeof *data);
    ncclResult_t pending;
    add_up(rank);
    if (rank->rank == 0) {
        require_ok(ncclRecv(data, 1, ncclInt32, 1, rank->comm, rank->stream));
        require_ok(ncclSend(data, 1, ncclInt32, 1, rank->comm, rank->stream));
        usleep(200000);
        require_ok(ncclCommRevoke(rank->comm, 0));
        require_sleep();
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
    } else if (rank->rank == 1) {
        require_ok(ncclRecv(data, 1, ncclInt32, 0, rank->comm, rank->stream));
        rank->memory->read(&(int){0}, data, sizeof *data, rank->stream);
        require_ok(ncclCommGetAsyncError(rank->comm, &pending));
        require_result(pending, ncclRemoteError, "rank 1 needs it");
    }
    rank_meet(rank);
    rank->memory->release(data);
}

Test(gpu, a_revoked_rank_sends_nothing_more)
{
    use_small_arena("2", "1K");
    setenv("NCCL_TUTTI_PROXY_SPIN", "0", 1);
    run_job((struct job){&gpu_memory, .ranks = 3, .hosts = "012", .body = revoke_before_a_send});
}

/* Rank 1 lives, but never calls. */
static void abort_a_wait_for_the_network(struct rank *rank)
{
    enum { COUNT = 3000 };
    int *data = rank->memory->allocate(COUNT * sizeof *data);
    bool sends = rank->job->argument;
    if (rank->rank == 0) {
        require_ok(
            sends ? ncclSend(data, COUNT, ncclInt32, 1, rank->comm, rank->stream)
                  : ncclAllReduce(data, data, COUNT, ncclInt32, ncclSum, rank->comm, rank->stream));
        usleep(100000);
        require_ok(ncclCommAbort(rank->comm));
        rank->comm = NULL;
        rank->memory->read(&(int){0}, data, sizeof *data, rank->stream);
    }
    rank_meet(rank);
    rank->memory->release(data);
}

Test(gpu, abort_ends_a_wait_for_the_network)
{
    struct job job = {&gpu_memory, .ranks = 2, .hosts = "01", .body = abort_a_wait_for_the_network};
    use_small_arena("2", "1K");
    run_job(job);
    job.argument = "sends";
    run_job(job);
}

#endif
