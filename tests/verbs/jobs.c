/* Whole jobs whose NICs fail or cannot be set up. Host 1 has the trouble. */
#include "tests/experts/batch.h"
#include "tests/support/captured_log.h"
#include "tests/support/census.h"
#include "tests/support/trial.h"
#include "tests/verbs/double/control.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* A file that all processes of a job share, and that `variable` names. */
static int shared_file(const char *variable)
{
    char path[64];
    int file = memfd_create(variable, 0);
    cr_assert_eq(fcntl(file, F_SETFL, O_APPEND), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    setenv(variable, path, 1);
    return file;
}

static int orders;

static void run_on(const struct memory *memory, const char *hosts, const char *devices,
                   void (*body)(struct rank *))
{
    orders = shared_file("VERBS_DOUBLE_ORDERS");
    setenv("VERBS_DOUBLE_DEVICES", devices, 1);
    setenv("NCCL_NET", "IB", 0);
    use_small_arena("2", "1K");
    run_job((struct job){memory, (int)strlen(hosts), .hosts = hosts, .joins_itself = true,
                         .body = body});
    close(orders);
}

static const struct control *nics(void)
{
    return dlsym(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD), "verbs_double");
}

static uint64_t sent_by(const char *device)
{
    return nics()->usage(device).traffic.bytes_sent;
}

static bool is_last(const struct rank *rank)
{
    return rank->rank == rank->ranks - 1;
}

/* All ranks go on until the last has seen a device of its host send more. */
static void work_until_sent_by(const struct rank *rank, const char *device,
                               void (*work)(const struct rank *, uint64_t seed))
{
    enum { MOST_ROUNDS = 2000 };
    uint64_t before = sent_by(device);
    int *word = rank->memory->allocate(sizeof *word), done = 0;
    for (uint64_t round = 0; !done; round++) {
        require(round < MOST_ROUNDS, "%s sends nothing", device);
        work(rank, round);
        done = sent_by(device) > before;
        rank->memory->write(word, &done, sizeof done, rank->stream);
        require_ok(ncclBcast(word, 1, ncclInt32, rank->ranks - 1, rank->comm, rank->stream));
        rank->memory->read(&done, word, sizeof done, rank->stream);
        usleep(20000);
    }
    rank->memory->release(word);
}

/* One rank of each host has the first device as its home. */
static void lose_a_port_and_regain_it(const struct rank *rank,
                                      void (*work)(const struct rank *, uint64_t seed))
{
    work(rank, 0);
    require(sent_by("mlx5_0") > 0, "the port is not in use");
    rank_meet(rank);
    if (is_last(rank))
        nics()->order("wait 7\ndown mlx5_0");
    rank_meet(rank);
    work(rank, 1);
    work(rank, 2);
    require(nics()->has_obeyed(), "the port has not gone down");
    rank_meet(rank);
    if (is_last(rank))
        dprintf(orders, "host=1 move-gid mlx5_0\nhost=1 up mlx5_0\n");
    work_until_sent_by(rank, "mlx5_0", work);
    require(!is_last(rank) || nics()->usage("mlx5_0").connection.ah_attr.grh.sgid_index == 7,
            "the GID has not moved");
}

static void reduce_and_exchange(const struct rank *rank, uint64_t seed)
{
    struct trial trials[] = {{ncclInt32, ncclSum, 5000, .seed = seed},
                             {ncclInt32, .count = 1500, seed, ALLTOALL}};
    run_trials(rank, trials, COUNT_OF(trials));
}

static void run_collectives(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    lose_a_port_and_regain_it(rank, reduce_and_exchange);
}

TestOnBoth(collectives_outlive_a_port)
{
    run_on(memory, "0011", "2,roce", run_collectives);
}

static _Thread_local tuttiRouter_t router;
static const tuttiRouterConfig_t config = {sizeof config, tuttiRouteLatency, .experts = 6,
                                           .topk = 3,     .hidden = 128,     .maxTokens = 9,
                                           .maxBlocks = 2};

static void route(const struct rank *rank, uint64_t seed)
{
    for (int slot = 0; slot < 2; slot++)
        run_batch(rank, router,
                  (struct scenario){&config, .shape.slot = slot, .pattern = UNIFORM, .seed = seed});
}

static void run_router(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    router = make_router(rank, &config);
    lose_a_port_and_regain_it(rank, route);
    require_ok(tuttiRouterDestroy(router));
}

TestOnBoth(a_router_outlives_a_port)
{
    run_on(memory, "01", "2,roce", run_router);
}

static ncclResult_t add_up(const struct rank *rank)
{
    int sum = 0;
    return ncclAllReduce(&sum, &sum, 1, ncclInt32, ncclSum, rank->comm, NULL);
}

static void abort_communicator(struct rank *rank)
{
    rank_meet(rank);
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
}

static void lose_the_only_port(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    reduce_and_exchange(rank, 0);
    rank_meet(rank);
    if (is_last(rank))
        nics()->order("down mlx5_0");
    rank_meet(rank);
    require(add_up(rank) != ncclSuccess && strstr(ncclGetLastError(NULL), "mlx5_0:1 is down") &&
                strcasestr(ncclGetLastError(NULL), is_last(rank) ? "rank 0" : "rank 1"),
            "the call gave \"%s\"", ncclGetLastError(NULL));
    abort_communicator(rank);
}

Test(host, with_no_path_left_all_ranks_name_the_port)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "1", 1);
    run_on(&host_memory, "01", "1", lose_the_only_port);
}

static void outlive_a_peer(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    reduce_and_exchange(rank, 0);
    rank_meet(rank);
    if (is_last(rank))
        _exit(0);
    time_t began = time(NULL);
    require_result(add_up(rank), ncclRemoteError, "ank 1");
    require(time(NULL) - began <= 5, "that took too long");
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
}

Test(host, a_dead_peer_is_not_waited_for)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "0", 1);
    run_on(&host_memory, "01", "2", outlive_a_peer);
}

/* ---- Set-up ---- */

static void require_refusal(struct rank *rank, const char *const *words)
{
    require(rank_join(rank, NULL) != ncclSuccess, "init succeeded");
    for (; *words; words++)
        require(strstr(ncclGetLastError(NULL), *words), "no \"%s\" in \"%s\"", *words,
                ncclGetLastError(NULL));
}
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void lock_little(const struct rank *rank)
{
    if (is_last(rank))
        require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8192, 8192}) == 0, "no limit is set");
}

static void insist_with_little_locked(struct rank *rank)
{
    lock_little(rank);
    require_refusal(rank, WORDS("on rank 1", "mlx5_0:1", "more bytes of locked memory",
                                "may lock 8192", "ulimit -l unlimited"));
}

static void fall_back_with_little_locked(struct rank *rank)
{
    lock_little(rank);
    require_ok(rank_join(rank, NULL));
    reduce_and_exchange(rank, 0);
    require(sent_by("mlx5_0") == 0, "verbs were used");
}

Test(host, a_low_limit_on_locked_memory_is_named_or_leads_to_tcp)
{
    run_on(&host_memory, "01", "1,memlock", insist_with_little_locked);

    capture_log("WARN");
    setenv("NCCL_NET", "auto", 1);
    run_on(&host_memory, "01", "1,memlock", fall_back_with_little_locked);
    const char *log = log_so_far();
    const char *warning = strstr(log, "Falling back to TCP");
    cr_assert(warning && strstr(warning, "on rank 1") && strstr(warning, "may lock 8192"), "%s",
              log);
}

static void have_unlike_gids(const struct rank *rank)
{
    setenv("VERBS_DOUBLE_DEVICES",
           is_last(rank) ? "1,roce,gid6=v1/10.0.0.2,gid7=v2/10.0.0.2"
                         : "1,roce,gid4=v1/10.0.0.1,gid5=v2/10.0.0.1",
           1);
}

static void pick_own_gids(struct rank *rank)
{
    have_unlike_gids(rank);
    require_ok(rank_join(rank, NULL));
    reduce_and_exchange(rank, 0);
    require(nics()->usage("mlx5_0").connection.ah_attr.grh.sgid_index == (is_last(rank) ? 7 : 5),
            "another GID was picked");
}

static void be_given_an_empty_gid(struct rank *rank)
{
    have_unlike_gids(rank);
    require_refusal(rank, WORDS("on rank 1", "NCCL_IB_GID_INDEX is 5", "7 (10.0.0.2, RoCE v2)"));
}

Test(host, hosts_pick_their_own_gids_and_an_empty_one_fails_init)
{
    setenv("NCCL_NET", "auto", 1);
    run_on(&host_memory, "01", "", pick_own_gids);
    setenv("NCCL_IB_GID_INDEX", "5", 1);
    run_on(&host_memory, "01", "", be_given_an_empty_gid);
}

static void run_out_of_descriptors(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    if (is_last(rank)) {
        require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}) == 0, "no limit is set");
        /* A proxy that is starting reads files, and then gives their descriptors back. */
        for (int i = 0; i < 50; i++, usleep(10 * 1000))
            use_descriptors_below(1024);
    }
    rank_meet(rank);
    require(add_up(rank) != ncclSuccess && strstr(ncclGetLastError(NULL), "all 1024 descriptors") &&
                strstr(ncclGetLastError(NULL), "needs 102"),
            "the call gave \"%s\"", ncclGetLastError(NULL));
    abort_communicator(rank);
}

static void use_high_descriptors(struct rank *rank)
{
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2048, 2048}) == 0, "raise `ulimit -Hn`");
    use_descriptors_below(1100);
    require_ok(rank_join(rank, NULL));
    reduce_and_exchange(rank, 0);
}

Test(host, descriptors_may_be_high_and_all_ranks_hear_when_they_run_out)
{
    for (const char *const *net = WORDS("IB", "Socket"); *net; net++) {
        setenv("NCCL_NET", *net, 1);
        run_on(&host_memory, "01", "1", use_high_descriptors);
        run_on(&host_memory, "012", "1", run_out_of_descriptors);
    }
}
