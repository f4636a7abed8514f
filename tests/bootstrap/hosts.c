/* Two hosts: network namespaces of the test's own, joined by a cable that is eth0 in both. */
#include "tests/bootstrap/crowd.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

enum { HOSTS = 2, RANKS = 12 };

struct site {
    const char *commands; /* for the shell, in which $H is 1 or 2 */
    const char *expected; /* the start of each rank's address */
    const char *variable, *value;
};

static int hosts[HOSTS];

__attribute__((format(printf, 2, 3))) static void run_on(int host, const char *format, ...)
{
    char command[1024];
    int used =
        snprintf(command, sizeof command, "set -e; PATH=$PATH:/usr/sbin:/sbin; H=%d; ", host + 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + used, sizeof command - used, format, arguments);
    va_end(arguments);
    require(setns(hosts[host], CLONE_NEWNET) == 0, "cannot enter a host: %m");
    require(system(command) == 0, "this failed: %s", command); // NOLINT(cert-env33-c)
}

static bool become_root(void)
{
    char map[32];
    int length = snprintf(map, sizeof map, "0 %u 1", geteuid());
    if (unshare(CLONE_NEWUSER) != 0)
        return false;
    int file = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);
    return file >= 0 && write(file, map, length) == length && close(file) == 0;
}

/* The hosts' cables get different indices, and each host has a bridge that leads nowhere. */
static void build_site(const struct crowd *crowd)
{
    const struct site *site = crowd->argument;
    if (geteuid() != 0 && !become_root())
        skip_crowd("User namespaces are not allowed here.");
    for (int host = 0; host < HOSTS; host++) {
        if (unshare(CLONE_NEWNET) != 0)
            skip_crowd("Network namespaces are not allowed here.");
        hosts[host] = open("/proc/self/ns/net", O_RDONLY);
        run_on(host, "ip link set lo up; ip link add docker0 type bridge;"
                     "ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up");
    }
    run_on(0, "ip link add eth0 index 11 type veth peer name eth0 index 12 netns /proc/self/fd/%d",
           hosts[1]);
    for (int host = 0; host < HOSTS; host++)
        run_on(host, "ip link set eth0 addrgenmode none; ip link set eth0 up; %s", site->commands);
    for (int host = 0; host < HOSTS; host++)
        run_on(host, "while ip -o link show type veth | grep -qv 'state UP'; do sleep 0.05; done");
    unsetenv("NCCL_SOCKET_IFNAME");
    if (site->variable)
        setenv(site->variable, site->value, 1);
}

static void enter_host(struct member *member)
{
    require(setns(hosts[member->rank % HOSTS], CLONE_NEWNET) == 0, "cannot enter a host: %m");
}

static void work_between_hosts(struct member *member)
{
    const struct site *site = member->crowd->argument;
    struct bootstrap *world = &member->bootstrap, domain;
    uint32_t machines[RANKS];
    require_ok(member_join(member));
    require_ok(bootstrap_locate(world, machines));
    struct address_text own = address_show(&world->address);
    require(strncmp(own.text, site->expected, strlen(site->expected)) == 0 &&
                address_port(&world->address) == 0,
            "rank %u is at %s", member->rank, own.text);

    for (uint32_t rank = 0; rank < RANKS; rank++)
        require(machines[rank] == rank % HOSTS, "rank %u is placed with %u", rank, machines[rank]);
    require_ok(bootstrap_subgroup(world, machines, &domain));
    require_ok(check_courier(&domain));
    bootstrap_leave(&domain, STATUS_OK);
    check_descent(member);
    require_status(check_courier(world), STATUS_USAGE,
                   "Rank 1 is not on the same machine as rank 0");
    bootstrap_leave(world, STATUS_OK);
}

static void run_site(struct site site, uint32_t ranks, void (*body)(struct member *member))
{
    run_crowd(
        (struct crowd){ranks, body, .argument = &site, .prepare = build_site, .enter = enter_host});
}

#define V4 "ip address add 10.0.0.$H/24 dev eth0;"
#define V6 "ip address add fd00::$H/64 dev eth0 nodad;"
#define LINK_LOCAL "ip address add fe80::$H/64 dev eth0 nodad;"

#define SITE(name, commands, ...)                                                              \
    Test(hosts, name)                                                                          \
    {                                                                                          \
        run_site((struct site){commands, .expected = __VA_ARGS__}, RANKS, work_between_hosts); \
    }

SITE(ipv4_goes_first, LINK_LOCAL V6 V4, "10.0.0.")
SITE(ipv6_alone_beats_bridges_and_link_local, V6 LINK_LOCAL, "[fd00::")
SITE(link_local_scopes_are_each_hosts_own, LINK_LOCAL, "[fe80::")
SITE(the_family_can_be_chosen, V4 V6, "[fd00::", "NCCL_SOCKET_FAMILY", "AF_INET6")
SITE(excluding_a_bridge_lets_no_loopback_in, V4, "10.0.0.", "NCCL_SOCKET_IFNAME", "^docker0")
SITE(equal_host_ids_prove_nothing, V4, "10.0.0.", "NCCL_HOSTID", "twin")
SITE(ranks_listen_where_they_reach_the_root, V4 V6, "[fd00::", "NCCL_COMM_ID", "[fd00::1]:4000")

/* Host 1 lists first an interface that leads nowhere. Host 2 has no route to it, or a route that
 * swallows calls, or has the same address itself. */
#define DEAD_END(address)                                          \
    "ip link add dead0 index 5 type veth peer name dead1 index 6;" \
    "ip address add " address " dev dead0; ip link set dead0 up; ip link set dead1 up;"
#define BLACK_HOLE                           \
    "ip route add 10.1.0.0/16 via 10.0.0.9;" \
    "ip neighbour add 10.0.0.9 lladdr 02:00:00:00:00:09 dev eth0;"

static void work_past_a_dead_end(struct member *member)
{
    require(strncmp(address_show(&member->ticket.root).text, "10.0.", 5) != 0, "no dead end");
    work_between_hosts(member);
}

Test(hosts, an_interface_that_leads_nowhere_is_passed_over)
{
    static const char *const sites[] = {V4 DEAD_END("10.1.$H.1/24"),
                                        V4 DEAD_END("10.1.$H.1/24") BLACK_HOLE,
                                        V4 DEAD_END("10.1.0.1/24")};
    for (size_t i = 0; i < sizeof sites / sizeof *sites; i++)
        run_site((struct site){sites[i], .expected = "10.0.0."}, RANKS, work_past_a_dead_end);
}

SITE(a_host_with_ipv6_alone_meets_one_with_both, V6 "[ $H = 2 ] || " V4, "[fd00::")

static void find_no_way(struct member *member)
{
    if (member->rank == 1) {
        require_status(member_join(member), STATUS_SYSTEM,
                       "Rank 1 cannot reach the rendezvous at 10.1.1.1:");
        require(strstr(failure_text(), ": Network is unreachable. Where") &&
                    strstr(failure_text(), "At 10.0.1.1:") &&
                    strstr(failure_text(), " too: Network is unreachable."),
                "%s", failure_text());
    }
    member_meet();
}

Test(hosts, each_address_that_was_tried_is_named)
{
    run_site(
        (struct site){.commands = "ip address add 10.0.$H.1/24 dev eth0;" DEAD_END("10.1.$H.1/24")},
        2, find_no_way);
}

/* As on Debian, where a host's own name is a loopback address. The other host knows it by its
 * second address. */
static void meet_by_name(struct member *member)
{
    const char *line = member->rank % HOSTS ? "10.0.1.1 head\n" : "127.0.1.1 head\n";
    char path[] = "/tmp/tutti-hosts-XXXXXX";
    int file = mkstemp(path);
    require(file >= 0 && write(file, line, strlen(line)) > 0 && unshare(CLONE_NEWNS) == 0 &&
                mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 &&
                mount(path, "/etc/hosts", "none", MS_BIND, NULL) == 0 && unlink(path) == 0,
            "cannot replace /etc/hosts: %m");
    setenv("NCCL_COMM_ID", "head:4000", 1);
    require_ok(ticket_make_or_look_up(&member->ticket));
    work_between_hosts(member);
}

Test(hosts, a_name_that_is_loopback_at_home_still_serves)
{
    run_site((struct site){V4 "ip address add 10.0.1.$H/24 dev eth0", .expected = "10.0."}, RANKS,
             meet_by_name);
}

static void listen_out_of_reach(struct member *member)
{
    if (member->rank == 1) {
        setenv("NCCL_SOCKET_IFNAME", "lo", 1);
        require_ok(member_join(member));
    }
    member_meet();
    const char *cause = "Rank 0 failed to initialise: Rank 0 cannot reach rank 1 at 127.0.0.1:";
    if (member->rank == 0)
        require_status(member_join(member), STATUS_SYSTEM, strchr(cause, ':') + 2);
    else
        require_status(bootstrap_barrier(&member->bootstrap), STATUS_REMOTE, cause);
    member_meet();
}

Test(hosts, a_listener_out_of_reach_is_named)
{
    run_site((struct site){.commands = V4}, 2, listen_out_of_reach);
}

static void lack_the_family(struct member *member)
{
    if (member->rank == 1)
        require_status(member_join(member), STATUS_SYSTEM,
                       "Rank 1 cannot reach the rendezvous at 10.0.0.1:");
    member_meet();
}

Test(hosts, a_host_without_the_roots_family_fails_at_once)
{
    run_site((struct site){.commands = "if [ $H = 1 ]; then " V4 " else " V6 " fi"}, 2,
             lack_the_family);
}
