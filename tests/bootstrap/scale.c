/* What a rendezvous of many ranks gives, and what it costs. */
#include "tests/bootstrap/crowd.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/resource.h>

/* The linker sends the library's calls through these. */
static _Thread_local unsigned connects, sends;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_connect(int socket, const struct sockaddr *address, socklen_t length);
int __wrap_connect(int socket, const struct sockaddr *address, socklen_t length);
ssize_t __real_send(int socket, const void *data, size_t bytes, int flags);
ssize_t __wrap_send(int socket, const void *data, size_t bytes, int flags);
ssize_t __real_sendmsg(int socket, const struct msghdr *message, int flags);
ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags);

int __wrap_connect(int socket, const struct sockaddr *address, socklen_t length)
{
    connects++;
    return __real_connect(socket, address, length);
}

ssize_t __wrap_send(int socket, const void *data, size_t bytes, int flags)
{
    sends++;
    return __real_send(socket, data, bytes, flags);
}

ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags)
{
    sends++;
    return __real_sendmsg(socket, message, flags);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static unsigned hops_to_top(struct member *member)
{
    const struct tree *tree = &member->bootstrap.tree;
    uint32_t parent = tree->place ? tree->parent.rank : member->rank;
    uint32_t *parents = groups_of(member, 1, false);
    require_ok(bootstrap_allgather(&member->bootstrap, &parent, parents, sizeof parent));
    unsigned hops = 0;
    for (uint32_t rank = member->rank; parents[rank] != rank; rank = parents[rank])
        hops++;
    free(parents);
    return hops;
}

/* A round crosses each link once each way, so it takes twice the hops of the deepest rank. */
static void count_costs(struct member *member)
{
    require_ok(member_join(member));
    require_ok(check_allgather(&member->bootstrap, 8));
    unsigned hops = hops_to_top(member);
    sends = 0;
    require_ok(bootstrap_barrier(&member->bootstrap));
    require(hops <= 4 && connects >= 1 && connects <= 2 && sends >= 1 && sends <= 9,
            "rank %u is %u hops from the top, made %u connections, and sent %u messages in a round",
            member->rank, hops, connects, sends);
    bootstrap_leave(&member->bootstrap, STATUS_OK);
}

Test(scale, rounds_are_logarithmic_and_connections_linear)
{
    run_crowd((struct crowd){1200, count_costs, .threads = true});
}

static void gather_much(struct member *member)
{
    require_ok(member_join(member));
    require_ok(check_allgather(&member->bootstrap, WIRE_MAX_CONTRIBUTION));
    require_ok(check_allgather(&member->bootstrap, 4));
    bootstrap_leave(&member->bootstrap, STATUS_OK);
}

/* The sizes at which the tree gains a level. */
Test(scale, trees_of_every_shape_carry_the_largest_contribution)
{
    static const uint32_t sizes[] = {1, 2, 9, 10, 73, 74};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        run_crowd((struct crowd){sizes[i], gather_much, .threads = true});
}

enum { HOSTS = 4 };

/* The last rank has a machine to itself. */
static uint32_t machine_of(const struct member *member, uint32_t rank)
{
    return rank == member->ranks - 1 ? rank : rank % HOSTS;
}

static void enter_with_few_descriptors(struct member *member)
{
    char name[16];
    snprintf(name, sizeof name, "host%u", machine_of(member, member->rank));
    setenv("NCCL_HOSTID", name, 1);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) == 0, "no limit: %m");
}

static void vote_in_domain(struct bootstrap *domain)
{
    struct failure verdict;
    require_ok(bootstrap_vote(domain, STATUS_OK, &verdict));
    require(verdict.status == STATUS_OK, "nobody refused");

    uint32_t first = domain->ranks / 2;
    char expected[FAILURE_BYTES];
    snprintf(expected, sizeof expected, "on rank %u, %u refuses.",
             bootstrap_rank_name(domain, first), first);
    enum status mine =
        domain->rank < first ? STATUS_OK : fail(STATUS_CUDA, "%u refuses.", domain->rank);
    require_ok(bootstrap_vote(domain, mine, &verdict));
    require_status(failure_restore(&verdict), STATUS_CUDA, expected);
}

static void form_domains(struct member *member)
{
    struct bootstrap *world = &member->bootstrap, domain;
    uint32_t *machines = groups_of(member, 1, false);
    require_ok(member_join(member));
    require_ok(bootstrap_locate(world, machines));
    for (uint32_t rank = 0; rank < member->ranks; rank++)
        require(machines[rank] == machine_of(member, rank), "rank %u is placed with rank %u", rank,
                machines[rank]);

    require_ok(bootstrap_subgroup(world, machines, &domain));
    bool alone = member->rank == member->ranks - 1;
    require(domain.ranks == (alone ? 1 : member->ranks / HOSTS) &&
                domain.rank == (alone ? 0 : member->rank / HOSTS) &&
                bootstrap_rank_name(&domain, domain.rank) == member->rank,
            "rank %u became %u of %u", member->rank, domain.rank, domain.ranks);
    vote_in_domain(&domain);
    require_ok(check_courier(&domain));
    bootstrap_leave(&domain, STATUS_OK);
    check_descent(member);
    bootstrap_leave(world, STATUS_OK);
    free(machines);
}

Test(scale, domains_and_children_form_with_few_descriptors)
{
    run_crowd((struct crowd){HOSTS * MAX_DOMAIN_RANKS + 1, form_domains,
                             .enter = enter_with_few_descriptors});
}
