/* TCP on the interfaces that rails.test makes, and the handshake's time limit. */
#include "src/base/span.h"
#include "tests/network/cluster.h"

#include <arpa/inet.h>
#include <unistd.h>

TestSuite(rails, .timeout = 300);
TestSuite(patience, .timeout = 300);

static void check_listed(const char *wanted, const char *expected)
{
    struct nic nics[MAX_NICS];
    uint32_t count;
    char names[256] = "";
    setenv("NCCL_SOCKET_IFNAME", wanted, true);
    cr_assert_eq(transport_tcp.list(nics, &count), STATUS_OK, "%s", failure_text());
    for (uint32_t i = 0; i < count; i++)
        text_append(names, sizeof names, "%s%s", i ? " " : "", nics[i].name);
    cr_assert_str_eq(names, expected, "\"%s\" gave %s", wanted, names);
}

Test(rails, are_the_interfaces_that_lead_somewhere)
{
    check_listed("", "rail1");
    check_listed("rail", "rail1 rail0");
    check_listed("^none", "rail1 rail0");
    check_listed("=rail0,down0,lo", "rail0");
    check_listed("docker", "docker0");
    check_listed("=lo,none", "lo");

    struct nic nics[MAX_NICS];
    setenv("NCCL_SOCKET_IFNAME", "down0", true);
    cr_assert_eq(transport_tcp.list(nics, &(uint32_t){0}), STATUS_USAGE);
    cr_assert(strstr(failure_text(), "down0"), "%s", failure_text());
}

static void exchange_on(const char *wanted, const char *first, const char *second)
{
    setenv("NCCL_SOCKET_IFNAME", wanted, true);
    cluster_open(2, 4 * KIB);
    cr_assert(strstr(address_show(&addresses[0].listeners[0].address).text, first));
    cr_assert(strstr(address_show(&addresses[1].listeners[0].address).text, second));
    addresses[1].listeners[0].address.v6.sin6_scope_id += 100; /* as another host might number it */
    cluster_introduce();
    put(0, 1, 100, true);
    cluster_settle();
    cluster_close();
}

Test(rails, each_listens_on_its_own_address)
{
    exchange_on("rail", "10.0.1.1:", "10.0.0.1:");
}

Test(rails, that_are_guessed_give_way_to_the_address_that_is_known_to_work)
{
    cluster_plan(1, 4 * KIB);
    setenv("NCCL_SOCKET_IFNAME", "", true);
    struct network_options options = rank_options(0);
    inet_pton(AF_INET, "10.0.0.9", &options.listener.v4.sin_addr);
    rank_open(&options);
    cr_assert(strstr(address_show(&addresses[0].listeners[0].address).text, "10.0.0.9:"));
    cluster_close();
}

Test(rails, may_be_link_local)
{
    exchange_on("local0", "[fe80::1]", "[fe80::1]");
}

/* Replaces one of rank 1's addresses, as rank 0 knows them. */
static void mislead(uint32_t place, const char *host)
{
    cr_assert_lt(place, addresses[1].count);
    cr_assert_eq(inet_pton(AF_INET, host, &addresses[1].listeners[place].address.v4.sin_addr), 1);
    cluster_introduce();
}

/* No route leads to the first, the second swallows packets, and the third refuses the call. */
static const char *const dead_ends[] = {"10.0.3.2", "10.0.0.77", "10.0.2.1"};

Test(rails, an_address_that_leads_nowhere_gives_way_to_the_next)
{
    setenv("NCCL_SOCKET_IFNAME", "^docker0", true);
    for (size_t i = 0; i < sizeof dead_ends / sizeof *dead_ends; i++) {
        cluster_open(2, 4 * KIB);
        mislead(0, dead_ends[i]);
        put(0, 1, 100, true);
        cluster_settle();
        cluster_close();
    }
}

Test(rails, a_peer_out_of_reach_is_named_with_each_interface_and_its_fault)
{
    setenv("NCCL_SOCKET_IFNAME", "rail", true);
    setenv("NCCL_SOCKET_FAMILY", "AF_INET", true);
    cluster_open(2, 4 * KIB);
    cr_assert_eq(addresses[1].count, 2);
    mislead(0, dead_ends[0]);
    mislead(1, dead_ends[2]);
    put(0, 1, 100, true);
    expect_broken(0, 1, STATUS_REMOTE,
                  WORDS("rank 1 at 10.0.3.2", "(rail0): Network is unreachable; nor at 10.0.2.1",
                        "(rail1): Connection refused", "NCCL_SOCKET_IFNAME"));
    cluster_close();
}

static void shell(const char *command)
{
    cr_assert_eq(system(command), 0, "%s failed", command); // NOLINT(cert-env33-c)
}

/* The address swallows the first call, and is the peer's by the time that has timed out. */
Test(rails, a_call_that_times_out_is_made_again)
{
    setenv("NCCL_SOCKET_IFNAME", "rail0", true);
    setenv("NCCL_SOCKET_FAMILY", "AF_INET", true);
    cluster_plan(2, 4 * KIB);
    struct network_options options = rank_options(0);
    rank_open(&options);
    shell("ip address add 10.0.0.78/32 dev local0");
    setenv("NCCL_SOCKET_IFNAME", "local0", true);
    options = rank_options(1);
    rank_open(&options);
    cluster_introduce();
    shell("ip address del 10.0.0.78/32 dev local0");
    put(0, 1, 100, true);
    cluster_run_for(2200);
    cr_assert_eq(ranks[0].to[1].signalled, 0);
    shell("ip address add 10.0.0.78/32 dev local0");
    cluster_settle();
    shell("ip address del 10.0.0.78/32 dev local0");
    cluster_close();
}

static void open_in_families(const char *first, const char *second)
{
    setenv("NCCL_SOCKET_IFNAME", "rail1", true);
    cluster_plan(2, 4 * KIB);
    for (uint32_t rank = 0; rank < 2; rank++) {
        setenv("NCCL_SOCKET_FAMILY", rank ? second : first, true);
        struct network_options options = rank_options(rank);
        rank_open(&options);
    }
}

Test(rails, a_dual_stack_rank_is_reached_in_either_family)
{
    open_in_families("AF_INET6", "auto");
    mislead(0, dead_ends[0]);
    put(0, 1, 100, true);
    cluster_settle();
    cluster_close();
}

Test(rails, ranks_with_no_family_in_common_are_told_so)
{
    open_in_families("AF_INET6", "AF_INET");
    mislead(0, dead_ends[0]);
    put(0, 1, 100, true);
    expect_broken(0, 1, STATUS_REMOTE,
                  WORDS("rank 1", "no address family in common", "NCCL_SOCKET_FAMILY"));
    cluster_close();
}

/* Rank 0 connects and is stopped before it greets, and rank 2 greets a rank that is stopped. */
Test(patience, silent_callers_are_dropped_but_slow_ranks_are_not_lost)
{
    cluster_open(4, 4 * KIB);
    int silent = stranger(1, "", 0);
    ranks[0].stopped = ranks[3].stopped = true;
    put(0, 1, 100, true);
    put(2, 3, 100, true);
    RUN_UNTIL(usleep(50000) == 0 && was_dropped(silent));
    cluster_run_for(100);
    ranks[0].stopped = ranks[3].stopped = false;
    cluster_settle();
    cluster_close();
}
