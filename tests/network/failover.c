/* TCP between two hosts with two rails. Each test makes its own hosts, as network namespaces. */
#include "tests/network/cluster.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(failover, .timeout = 300);

enum { RAILS = 2, BURST_PUTS = 100, BURST_BYTES = 2 * MIB };

static int switches; /* the namespace of a bridge for each rail */

__attribute__((format(printf, 2, 3))) static void shell_in(int space, const char *format, ...)
{
    char command[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    cr_assert_eq(setns(space, CLONE_NEWNET), 0);
    cr_assert_eq(system(command), 0, "%s failed", command); // NOLINT(cert-env33-c)
}

static int make_space(void)
{
    cr_assert_eq(unshare(CLONE_NEWNET), 0);
    return open("/proc/thread-self/ns/net", O_RDONLY);
}

static void plug(int rank, int rail)
{
    shell_in(switches, "ip link set port%d%d master bridge%d up", rank, rail, rail);
}

/* Both ends stay up, and only silence shows it. */
static void unplug(int rank, int rail)
{
    shell_in(switches, "ip link set port%d%d nomaster", rank, rail);
}

static void turn_off(int rank, int rail)
{
    shell_in(ranks[rank].space, "ip link set rail%d down", rail);
}

static void turn_on(int rank, int rail)
{
    shell_in(ranks[rank].space, "ip link set rail%d up", rail);
}

/* Both ranks have rail 0 for their NIC. */
static void open_hosts(const char *interfaces)
{
    setenv("NCCL_SOCKET_IFNAME", interfaces, true);
    setenv("NCCL_SOCKET_FAMILY", "AF_INET", true);
    cluster_plan(2, 256 * (size_t)MIB);
    switches = make_space();
    shell_in(switches, "ip link add bridge0 up type bridge && ip link add bridge1 up type bridge");
    for (int rank = 0; rank < 2; rank++) {
        ranks[rank].space = make_space();
        for (int rail = 0; rail < RAILS; rail++) {
            shell_in(ranks[rank].space,
                     "ip link add rail%d up type veth peer name port%d%d netns /proc/self/fd/%d && "
                     "ip address add 10.9.%d.%d/24 dev rail%d",
                     rail, rank, rail, switches, rail, rank + 1, rail);
            plug(rank, rail);
        }
        shell_in(ranks[rank].space,
                 "until [ $(ip -o link | grep -c 'state UP') = 2 ]; do sleep 0.1; done");
        struct network_options options = rank_options(rank);
        strcpy(options.nic.name, "rail0");
        rank_open(&options);
    }
    cluster_introduce();
}

static long long bytes_sent_on(int rail)
{
    rank_enter(0);
    FILE *table = fopen("/proc/thread-self/net/dev", "r");
    long long bytes = -1, sent;
    int number;
    for (char line[512]; table && fgets(line, sizeof line, table);)
        // NOLINTNEXTLINE(cert-err34-c)
        if (sscanf(line, " rail%d: %*d %*d %*d %*d %*d %*d %*d %*d %lld", &number, &sent) == 2 &&
            number == rail)
            bytes = sent;
    if (table)
        fclose(table);
    cr_assert_geq(bytes, 0);
    return bytes;
}

/* Of many lengths, both ways. Each source is overwritten once it is called sent. */
static void put_burst(void)
{
    for (uint32_t i = 0; i < 2 * BURST_PUTS; i++)
        put(i % 2, !(i % 2), i % 5 * (BURST_BYTES / BURST_PUTS / 2 + 1), true);
}

static bool burst_takes(int rail)
{
    long long before = bytes_sent_on(rail);
    put_burst();
    cluster_settle();
    return bytes_sent_on(rail) - before >= BURST_BYTES;
}

static void await_rail(int rail)
{
    for (int tries = 0; !burst_takes(rail); cluster_run_for(500))
        cr_assert_lt(++tries, 30, "Traffic has not returned to rail %d", rail);
}

static void fail_in_mid_burst(void (*fail_rail)(int rank, int rail), int rank, int rail)
{
    put_burst();
    cluster_step();
    fail_rail(rank, rail);
    put_burst();
    cluster_settle();
    cr_assert(burst_takes(!rail));
}

static void outlive_and_rejoin(void (*fail_rail)(int rank, int rail),
                               void (*repair)(int rank, int rail))
{
    open_hosts("rail");
    cr_assert(burst_takes(0));
    for (int rank = 0; rank < 2; rank++) {
        fail_in_mid_burst(fail_rail, rank, 0);
        repair(rank, 0);
        await_rail(0);
    }
    cluster_close();
}

Test(failover, an_interface_goes_down_and_rejoins)
{
    outlive_and_rejoin(turn_off, turn_on);
}

Test(failover, a_path_falls_silent_and_rejoins)
{
    outlive_and_rejoin(unplug, plug);
}

Test(failover, a_put_that_was_called_sent_is_not_lost_with_its_path)
{
    open_hosts("rail");
    cr_assert(burst_takes(0));
    unplug(0, 0);
    put(1, 0, 1000, true);
    RUN_UNTIL(ranks[1].unsent == 0);
    cr_assert_eq(ranks[1].to[0].signalled, ranks[1].to[0].made - 1);
    cluster_settle();
    cluster_close();
}

/* Its kernel confirms data that it has yet to read, and then the sender gives the link up. */
Test(failover, a_stopped_rank_loses_nothing_and_is_not_given_up)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "1", true);
    open_hosts("rail");
    cr_assert(burst_takes(0));
    ranks[1].stopped = true;
    for (int i = 0; i < 8; i++)
        put_burst();
    cluster_run_for(4000);
    ranks[1].stopped = false;
    cluster_settle();
    cr_assert(burst_takes(0));
    cluster_close();
}

Test(failover, with_no_path_left_each_interface_is_named)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "2", true);
    open_hosts("rail");
    cr_assert(burst_takes(0));
    turn_off(0, 0);
    unplug(0, 1);
    put(0, 1, 1000, true);
    expect_broken(0, 1, STATUS_REMOTE,
                  WORDS("No path has led", "(rail0): Network is unreachable", "(rail1): "));
    cluster_close();
}

Test(failover, a_rank_that_has_left_is_not_waited_for)
{
    open_hosts("rail");
    cr_assert(burst_takes(0));
    int64_t left_ms = now_ms();
    rank_close(1);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1", "has ended"));
    cr_assert_lt(now_ms() - left_ms, 5000);
    cluster_close();
}

Test(failover, copies_go_once_their_data_has_arrived)
{
    open_hosts("rail");
    cr_assert(burst_takes(0));
    cluster_run_for(600);
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < 5; i++)
        cr_assert(burst_takes(0));
    put(0, 1, 100 * KIB, true);
    cluster_run_for(600);
    cr_assert_lt(mallinfo2().uordblks, before + 64 * (size_t)KIB);
    cluster_close();
}
