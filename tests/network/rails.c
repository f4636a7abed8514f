/* TCP on the interfaces that rails.test makes, and the handshake's time limit. */
#include "src/base/span.h"
#include "tests/network/cluster.h"

#include <arpa/inet.h>
#include <unistd.h>

TestSuite(rails, .timeout = 300);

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
    cr_assert(strstr(address_show(&addresses[0].listener).text, first));
    cr_assert(strstr(address_show(&addresses[1].listener).text, second));
    addresses[1].listener.v6.sin6_scope_id += 100; /* as another host might number it */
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
    cr_assert(strstr(address_show(&addresses[0].listener).text, "10.0.0.9:"));
    cluster_close();
}

Test(rails, may_be_link_local)
{
    exchange_on("local0", "[fe80::1]", "[fe80::1]");
}

Test(rails, a_peer_with_no_route_is_named)
{
    setenv("NCCL_SOCKET_IFNAME", "rail", true);
    cluster_open(2, 4 * KIB);
    inet_pton(AF_INET, "10.0.3.2", &addresses[1].listener.v4.sin_addr);
    cluster_introduce();
    put(0, 1, 100, true);
    expect_broken(0, 1, STATUS_REMOTE,
                  WORDS("rank 1", "10.0.3.2", "unreachable", "NCCL_SOCKET_IFNAME"));
    cluster_close();
}

/* Rank 0 connects and is stopped before it greets, and rank 2 greets a rank that is stopped. */
Test(rails, silent_callers_are_dropped_but_slow_ranks_are_not_lost)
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
