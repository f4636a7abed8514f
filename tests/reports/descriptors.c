/* The limit on descriptors, which init weighs against the connections that may follow. */
#include "tests/reports/support.h"

#include <dirent.h>
#include <sys/resource.h>

enum { RANKS = 32, COMMUNICATORS = 6, WEIGHED_RANK = RANKS - 1 };

/* Beyond what making the communicators takes: for fewer connections than there are peers, and for
 * half of those that the communicators would have if each had its own. */
enum { TIGHT = RANKS / 2, SNUG = COMMUNICATORS * RANKS / 2 };

static int count_open(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    require(folder, "no descriptor is left");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void make_many(struct rank *rank, int room, bool may_raise, struct rank made[COMMUNICATORS])
{
    int before = count_open();
    made[0] = twin_of(rank);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = before + COMMUNICATORS * (count_open() - before) + room;
    limit.rlim_max = may_raise ? limit.rlim_max : limit.rlim_cur;
    require(rank->rank != WEIGHED_RANK || setrlimit(RLIMIT_NOFILE, &limit) == 0, "no limit is set");
    for (int i = 1; i < COMMUNICATORS; i++)
        made[i] = twin_of(rank);
}

static void destroy_all(struct rank made[COMMUNICATORS])
{
    rank_meet(made);
    for (int i = 0; i < COMMUNICATORS; i++)
        require_ok(ncclCommDestroy(made[i].comm));
}

static void run_on_hosts(void (*body)(struct rank *rank))
{
    char hosts[RANKS + 1] = "";
    memset(hosts, '0', RANKS);
    hosts[WEIGHED_RANK] = '1';
    capture_log("WARN");
    use_small_arena("1", "1K");
    run_job((struct job){&host_memory, RANKS, .hosts = hosts, .body = body});
}

static void connect_to_all(struct rank *rank, int room, bool may_raise)
{
    struct rank made[COMMUNICATORS];
    make_many(rank, room, may_raise, made);
    for (int i = 0; i < COMMUNICATORS; i++)
        for (int peer = 0; peer < WEIGHED_RANK; peer++)
            run_trials(&made[i],
                       &(struct trial){ncclInt32, .count = 9, .kind = MESSAGE, .root = WEIGHED_RANK,
                                       .peer = peer},
                       1);
    destroy_all(made);
}

static void connect_under_a_hard_limit(struct rank *rank)
{
    connect_to_all(rank, SNUG, false);
}

Test(host, communicators_share_their_connections)
{
    run_on_hosts(connect_under_a_hard_limit);
    cr_assert_eq(times_logged("descriptors"), 0, "%s", log_so_far());
}

static void connect_under_a_soft_limit(struct rank *rank)
{
    connect_to_all(rank, TIGHT, true);
}

Test(host, init_raises_a_soft_limit_that_later_connections_would_meet)
{
    run_on_hosts(connect_under_a_soft_limit);
    cr_assert_eq(times_logged("descriptors"), 0, "%s", log_so_far());
}

static void connect_to_few(struct rank *rank)
{
    struct rank made[COMMUNICATORS];
    make_many(rank, TIGHT, false, made);
    for (int i = 0; i < COMMUNICATORS; i++)
        add_up(&made[i]);
    destroy_all(made);
}

Test(host, init_warns_of_a_hard_limit_and_a_job_that_fits_goes_on)
{
    run_on_hosts(connect_to_few);
    cr_assert_eq(times_logged("descriptors, but it may have only"), 1, "%s", log_so_far());
}
