/* Peers that leave, die or were never there, and descriptors. */
#include "tests/network/cluster.h"
#include "tests/support/census.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(endings, .timeout = 300);

Test(endings, a_peer_that_was_never_there_is_named)
{
    cluster_open(3, 4 * KIB);
    rank_close(1);
    put(0, 1, 100, true);
    expect_broken(
        0, 1, STATUS_REMOTE,
        WORDS("rank 1", address_show(&addresses[1].listeners[0].address).text, "refused"));
    put(0, 1, 100, true);
    put(0, 2, 100, true);
    cluster_settle();
    cluster_close();
}

Test(endings, a_peer_that_closes_before_answering_is_noticed)
{
    cluster_open(2, 4 * KIB);
    ranks[1].stopped = true;
    put(0, 1, 100, true);
    cluster_run_for(20);
    rank_close(1);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1"));
    cluster_close();
}

Test(endings, an_idle_rank_notices_a_peer_that_closes)
{
    cluster_open(3, 4 * KIB);
    put(1, 0, 100, true);
    put(2, 0, 100, true);
    cluster_settle();
    rank_close(1);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1"));
    put(0, 1, 100, false);
    put(0, 2, 100, true);
    cluster_settle();
    cluster_close();
}

Test(endings, a_forked_child_keeps_no_link_open)
{
    cluster_open(2, 4 * KIB);
    put(1, 0, 100, true);
    cluster_settle();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    cr_assert_gt(child, 0);
    rank_close(1);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1"));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    cluster_close();
}

Test(endings, signals_that_arrived_precede_broken)
{
    cluster_open(2, 4 * KIB);
    put(1, 0, 1, true);
    cluster_settle();
    ranks[0].stopped = true;
    for (int i = 0; i < 10; i++)
        put(1, 0, 8, true);
    RUN_UNTIL(ranks[1].unsent == 0);
    rank_close(1);
    usleep(20000);
    ranks[0].stopped = false;
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1"));
    cr_assert_eq(ranks[1].to[0].signalled, 11);
    cluster_close();
}

Test(endings, closing_in_mid_transfer_waits_for_nobody)
{
    cluster_open(2, 8 * MIB);
    put(0, 1, 1, true);
    cluster_settle();
    for (int i = 0; i < 30; i++) {
        put(0, 1, 256 * KIB, true);
        put(1, 0, 256 * KIB, true);
    }
    cluster_step();
    cluster_step();
    rank_close(1);
    cr_assert_eq(mprotect(ranks[1].region.base, ranks[1].region.bytes, PROT_NONE), 0);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1"));
    cluster_run_for(20);
    mprotect(ranks[1].region.base, ranks[1].region.bytes, PROT_READ | PROT_WRITE);
    cluster_close();
}

static void answer_once(uint32_t self, uint32_t peer)
{
    put(self, peer, 0, false);
    ranks[self].on_signal = NULL;
}

static void be_rank_1(int pipe_to_parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct network_options options = rank_options(1);
    rank_open(&options);
    ranks[1].on_signal = answer_once;
    put(0, 1, 0, false);
    if (write(pipe_to_parent, &addresses[1], sizeof addresses[1]) > 0)
        cluster_run_for(PATIENCE_MS / 2);
    _exit(1);
}

/* Each process also enters the other's put in its ledger, where that rank has no network. */
Test(endings, a_killed_peer_is_noticed)
{
    int ends[2];
    cluster_plan(2, 8 * MIB);
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        be_rank_1(ends[1]);
    close(ends[1]);
    cr_assert_eq(read(ends[0], &addresses[1], sizeof addresses[1]), (ssize_t)sizeof addresses[1]);
    struct network_options options = rank_options(0);
    rank_open(&options);
    cluster_introduce();
    put(0, 1, 0, false);
    put(1, 0, 0, false);
    RUN_UNTIL(ranks[1].to[0].signalled == 1);

    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    for (int i = 0; i < 24; i++)
        put(0, 1, 256 * KIB, true);
    cluster_run_for(100);
    cr_assert_eq(ranks[0].to[1].broken.status, STATUS_OK, "%s", ranks[0].to[1].broken.text);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1"));
    cluster_close();
}

Test(endings, a_put_outside_a_region_breaks_the_link)
{
    cluster_open(3, 4 * KIB);
    network_put(ranks[0].network, 1, &(struct put){.from = 8 * KIB - 1, .bytes = 2});
    expect_broken(0, 1, STATUS_INTERNAL, WORDS("rank 1", "outside"));
    network_put(ranks[0].network, 2, &(struct put){.to = 8 * KIB - 1, .bytes = 2});
    RUN_UNTIL(ranks[0].to[2].broken.status != STATUS_OK);
    cluster_close();
}

/* It ends with links that are up, broken, dialling and answered. */
static void use_and_close(void)
{
    cluster_open(4, 4 * KIB);
    put(0, 1, 10, true);
    put(1, 0, 10, true);
    put(0, 3, 10, true);
    cluster_settle();
    rank_close(3);
    expect_broken(0, 3, STATUS_REMOTE, WORDS("rank 3"));
    ranks[2].stopped = true;
    put(0, 2, 10, true);
    put(2, 0, 10, true);
    put(1, 2, 10, true);
    cluster_run_for(5);
    network_progress(ranks[2].network);
    cluster_close();
}

/* The first use may load a library that keeps some. */
Test(endings, no_descriptor_is_left)
{
    use_and_close();
    int before = count_descriptors();
    use_and_close();
    cr_assert_gt(before, 0);
    cr_assert_eq(count_descriptors(), before);
}

static void limit_descriptors(rlim_t most)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = most;
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &limit), 0, "Raise `ulimit -Hn` to %d", (int)most);
}

Test(endings, descriptors_above_1024_work)
{
    limit_descriptors(2048);
    use_descriptors_below(1100);
    cluster_open(2, 4 * KIB);
    put(0, 1, 100, true);
    put(1, 0, 100, true);
    cluster_settle();
    cluster_close();
}

Test(endings, both_ends_learn_that_descriptors_ran_out)
{
    cluster_open(3, 4 * KIB);
    put(0, 1, 100, true);
    limit_descriptors(200);
    use_descriptors_below(200);
    expect_broken(0, 1, STATUS_REMOTE,
                  WORDS("rank 1", "all 200 descriptors", "needs 202", "ulimit -n"));
    expect_broken(1, 0, STATUS_SYSTEM, WORDS("all 200 descriptors", "needs 202", "ulimit -n"));
    use_descriptors_below(200);
    put(2, 1, 100, true);
    expect_broken(2, 1, STATUS_SYSTEM, WORDS("all 200 descriptors", "ulimit -n"));
    limit_descriptors(1024);
    cluster_close();
}
