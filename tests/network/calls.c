/* How links come up, and what cannot keep them from it. */
#include "src/base/log.h"
#include "tests/network/cluster.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(calls, .timeout = 300);

/* The network looks for calls once a millisecond. */
static void step_alone(uint32_t rank)
{
    usleep(1100);
    network_progress(ranks[rank].network);
}

/* Bit N of `turns` says which rank takes step N, and each begins by putting. */
static void cross(unsigned turns, int steps)
{
    cluster_open(2, 4 * KIB);
    for (int step = 0; step < steps; step++) {
        uint32_t rank = turns >> step & 1;
        put(rank, !rank, 10 + step, true);
        step_alone(rank);
    }
    put(0, 1, 5, true);
    put(1, 0, 5, true);
    cluster_settle();
    cluster_run_for(3);
    cluster_settle();
    cluster_close();
}

Test(calls, that_cross_leave_one_link)
{
    enum { STEPS = 4 };
    cross(0, 0);
    for (unsigned turns = 0; turns < 1 << STEPS; turns++)
        cross(turns, STEPS);
}

Test(calls, are_taken_before_the_introduction)
{
    cluster_plan(2, 4 * KIB);
    for (uint32_t i = 0; i < 2; i++) {
        struct network_options options = rank_options(i);
        rank_open(&options);
    }
    cr_assert_eq(network_introduce(ranks[0].network, addresses), STATUS_OK);
    put(0, 1, 100, true);
    cluster_settle();
    cluster_close();
}

Test(calls, of_strangers_delay_nobody)
{
    static const char request[] = "GET / HTTP/1.1\r\n\r\n", zeros[4096];
    cluster_open(2, 4 * KIB);
    int silent = stranger(1, "", 0), brief = stranger(1, request, sizeof request);
    int wordy = stranger(1, zeros, sizeof zeros);
    close(stranger(1, "", 0));
    close(stranger(1, "abc", 3));
    put(0, 1, 100, true);
    cluster_settle();
    RUN_UNTIL(was_dropped(wordy));
    cr_assert(!was_dropped(silent), "The link came up only once the silent caller had gone");
    cluster_close();
    cr_assert(was_dropped(silent) && was_dropped(brief));
}

Test(calls, of_strangers_in_mid_transfer_harm_nothing_and_share_one_line_of_the_log)
{
    static const char zeros[4096];
    char log[4096] = "", path[64];
    int file = memfd_create("log", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    cluster_open(2, MIB);
    log_set_file(path);
    log_set_levels(1 << LOG_WARNING | 1 << LOG_INFO);
    for (int i = 0; i < 20; i++) {
        put(0, 1, 40 * KIB, true);
        int line = stranger(1, zeros, sizeof zeros);
        RUN_UNTIL(was_dropped(line));
        close(line);
    }
    cluster_settle();
    cr_assert_gt(pread(file, log, sizeof log - 1, 0), 0);
    const char *line = strstr(log, "Dropped a caller");
    cr_assert(line && !strstr(line + 1, "Dropped a caller"), "%s", log);
    cluster_close();
}

Test(calls, are_made_again_if_a_crowd_pushes_them_out)
{
    cluster_open(2, 4 * KIB);
    put(0, 1, 100, true);
    ranks[0].stopped = true;
    int first = stranger(1, "", 0);
    for (int i = 0; i < 60; i++)
        stranger(1, "", 0);
    RUN_UNTIL(was_dropped(first));
    ranks[0].stopped = false;
    cluster_settle();
    cluster_close();
}

Test(calls, of_another_job_are_dropped)
{
    cluster_plan(3, 4 * KIB);
    for (uint32_t i = 0; i < 3; i++) {
        struct network_options options = rank_options(i);
        options.token.words[1] += i == 2;
        rank_open(&options);
    }
    cluster_introduce();
    put(2, 1, 100, true);
    put(0, 1, 100, true);
    expect_broken(2, 1, STATUS_REMOTE, WORDS("rank 1", "no rank of this job"));
    rank_close(2);
    cluster_settle();
    cr_assert_eq(ranks[2].to[1].signalled, 0);
    cr_assert_eq(ranks[1].to[2].broken.status, STATUS_OK);
    cluster_close();
}
