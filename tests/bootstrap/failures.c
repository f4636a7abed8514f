/* Wherever in the tree something goes wrong, all ranks learn the first cause. */
#include "tests/bootstrap/crowd.h"

#include "src/bootstrap/courier.h"
#include "src/bootstrap/mailbox.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

enum { RANKS = 80, DOMAINS = 3 };

static const uint32_t top = 0, inner = 1, leaf = RANKS - 1;

static void run_at_each_level(void (*body)(struct member *member))
{
    const uint32_t *places[] = {&top, &inner, &leaf};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        run_crowd((struct crowd){RANKS, body, .argument = places[i]});
}

/* Joins, and gives the rank that has got the place in the crowd's argument. */
static uint32_t join_and_find_culprit(struct member *member)
{
    uint32_t places[RANKS], rank = 0;
    require_ok(member_join(member));
    require_ok(bootstrap_allgather(&member->bootstrap, &member->bootstrap.tree.place, places,
                                   sizeof *places));
    while (places[rank] != *(const uint32_t *)member->crowd->argument)
        rank++;
    return rank;
}

static enum status break_down(void)
{
    return fail(STATUS_CUDA, "It broke.");
}

static void require_blame(enum status status, uint32_t culprit, const char *deed)
{
    char cause[FAILURE_BYTES];
    snprintf(cause, sizeof cause, "Rank %u %s", culprit, deed);
    require_status(status, STATUS_REMOTE, cause);
}

static const char broke[] = "failed to initialise: It broke.", died[] = "went away";

static void fail_between_rounds(struct member *member)
{
    uint32_t culprit = join_and_find_culprit(member);
    if (member->rank == culprit)
        bootstrap_leave(&member->bootstrap, break_down());
    else
        require_blame(bootstrap_barrier(&member->bootstrap), culprit, broke);
}

Test(failures, a_failure_reaches_all)
{
    run_at_each_level(fail_between_rounds);
}

static void die_between_rounds(struct member *member)
{
    uint32_t culprit = join_and_find_culprit(member);
    if (member->rank != culprit)
        require_blame(bootstrap_barrier(&member->bootstrap), culprit, died);
}

Test(failures, a_death_reaches_all)
{
    run_at_each_level(die_between_rounds);
}

/* The others come before, while and after it fails, and one never comes. */
static void fail_while_others_arrive(struct member *member)
{
    uint32_t culprit = *(const uint32_t *)member->crowd->argument;
    member->ranks++;
    enum status status = member_join(member);
    if (member->rank == culprit) {
        require_ok(status);
        bootstrap_leave(&member->bootstrap, break_down());
    } else {
        require_blame(status ? status : bootstrap_barrier(&member->bootstrap), culprit, broke);
    }
    member_meet();
}

Test(failures, a_failure_needs_no_full_tree)
{
    run_at_each_level(fail_while_others_arrive);
}

/* Rank 0's process ends without having joined. */
static void lose_the_root(struct member *member)
{
    if (member->rank == 1)
        require_ok(member_join(member));
    member_meet();
    if (member->rank == 1)
        require_status(bootstrap_barrier(&member->bootstrap), STATUS_REMOTE,
                       "Rank 1 lost the rendezvous");
}

Test(failures, a_root_that_ends_early_is_missed)
{
    run_crowd((struct crowd){2, .body = lose_the_root});
}

static void *abort_soon(void *aborted)
{
    usleep(200 * 1000);
    *(atomic_bool *)aborted = true;
    return NULL;
}

static void abort_while_waiting(struct member *member)
{
    pthread_t watchdog;
    member->ranks++;
    enum status status = member_join(member);
    if (member->rank == inner) {
        require(pthread_create(&watchdog, NULL, abort_soon, &member->aborted) == 0, "no thread");
        require_status(bootstrap_barrier(&member->bootstrap), STATUS_USAGE, "Rank 1 was aborted");
        bootstrap_leave(&member->bootstrap, STATUS_USAGE);
        pthread_join(watchdog, NULL);
    } else {
        require_blame(status ? status : bootstrap_barrier(&member->bootstrap), inner,
                      "failed to initialise: Rank 1 was aborted");
    }
    member_meet();
}

Test(failures, an_abort_ends_everyones_wait)
{
    run_crowd((struct crowd){20, .body = abort_while_waiting});
}

/* Of the most ranks that there can be, only 10, 12 and so on up to 208 are there. */
static void wait_for_thousands(struct member *member)
{
    member->rank = 10 + 2 * member->rank;
    member->ranks = WIRE_MAX_RANKS;
    require_ok(member_join(member));
    require_status(bootstrap_barrier(&member->bootstrap), STATUS_TIMEOUT,
                   "Initialisation timed out after 4 s. Missing ranks: 0-9, 11, 13, 15, ");
    require(strstr(failure_text(), ", 169 and 16194 more. Start them"), "%s", failure_text());
}

Test(failures, the_deadline_lists_as_many_missing_ranks_as_fit)
{
    run_crowd((struct crowd){100, wait_for_thousands, .threads = true, .seconds = 4});
}

static void stall_between_rounds(struct member *member)
{
    char cause[FAILURE_BYTES];
    uint32_t culprit = join_and_find_culprit(member);
    snprintf(cause, sizeof cause, "Initialisation timed out after 4 s. Missing ranks: %u. They",
             culprit);
    if (member->rank != culprit)
        require_status(bootstrap_barrier(&member->bootstrap), STATUS_TIMEOUT, cause);
    member_meet();
}

Test(failures, the_deadline_names_a_rank_that_stalls)
{
    run_crowd((struct crowd){RANKS, stall_between_rounds, .threads = true, .seconds = 4,
                             .argument = &leaf});
}

/* As a communicator does it. A rank that went back to the parent's tree while the domain's still
 * needed it would pass on none of the domain's failures. */
static enum status use_domain(struct member *member, enum status (*use)(struct bootstrap *domain))
{
    struct bootstrap domain;
    uint32_t *groups = groups_of(member, DOMAINS, true);
    enum status status = bootstrap_subgroup(&member->bootstrap, groups, &domain);
    free(groups);
    if (status == STATUS_OK) {
        status = use(&domain);
        bootstrap_leave(&domain, status);
    }
    if (status == STATUS_OK)
        status = bootstrap_barrier(&member->bootstrap);
    bootstrap_leave(&member->bootstrap, status);
    return status;
}

static enum status break_before_passing(struct bootstrap *domain)
{
    struct courier courier;
    require_ok(courier_open(domain, &courier));
    courier_close(&courier);
    return break_down();
}

static void fail_in_domain(struct member *member)
{
    uint32_t culprit = join_and_find_culprit(member);
    if (member->rank == culprit)
        use_domain(member, break_before_passing);
    else
        require_blame(use_domain(member, check_courier), culprit, broke);
}

Test(failures, a_failure_in_a_domain_reaches_all)
{
    run_at_each_level(fail_in_domain);
}

static enum status die(struct bootstrap *domain)
{
    break_before_passing(domain);
    _exit(0);
}

static void die_in_domain(struct member *member)
{
    uint32_t culprit = join_and_find_culprit(member);
    require_blame(use_domain(member, member->rank == culprit ? die : check_courier), culprit, died);
}

Test(failures, a_death_in_a_domain_reaches_all)
{
    run_at_each_level(die_in_domain);
}

/* It gives an address at which it does not listen, and fails while the others call there. */
static void fail_while_domains_form(struct member *member)
{
    struct bootstrap *world = &member->bootstrap;
    union address all[RANKS];
    require_ok(member_join(member));
    if (member->rank == 0) {
        require_ok(bootstrap_allgather(world, &world->address, all, sizeof *all));
        bootstrap_leave(world, break_down());
    } else {
        require_blame(use_domain(member, check_courier), 0, broke);
    }
}

Test(failures, a_failure_in_the_parent_ends_the_forming_of_domains)
{
    run_crowd((struct crowd){RANKS, .body = fail_while_domains_form});
}

/* More than there are seats: some silent, some halfway through a greeting. They stay. */
static void send_strangers(const union address *listener)
{
    for (int i = 0; i < 4 * LOBBY_SEATS; i++) {
        struct stream stranger = wire_dial(listener, &(struct door){.guard = &(struct guard){0}});
        require(stranger.socket >= 0 && wire_send(stranger, "GET", i % 2 * 3, patience_of(30)),
                "cannot call: %m");
    }
}

static union address address_of(const struct lobby *lobby)
{
    struct pollfd sockets[LOBBY_SOCKETS];
    union address address;
    lobby_watch(lobby, sockets);
    require(getsockname(sockets[0].fd, &address.any, &(socklen_t){sizeof address}) == 0, "%m");
    return address;
}

static void meet_among_strangers(struct member *member)
{
    struct mailbox mailbox;
    struct occasion occasion;
    if (member->rank == 0) {
        send_strangers(&member->ticket.root);
        require_ok(member_join(member));
        union address listener = address_of(member->bootstrap.tree.lobby);
        send_strangers(&listener);
    }
    member_meet();
    if (member->rank == 1)
        require_ok(member_join(member));
    mailbox_init(&mailbox);
    require_ok(mailbox_open(&mailbox, &member->bootstrap));
    require_ok(mailbox_number(&mailbox, 2, NULL, 0, &occasion));
    if (member->rank == 0) {
        send_strangers(&mailbox.addresses[1]);
        require_ok(mailbox_send(&mailbox, &occasion, &member->ticket, &(struct failure){0},
                                member->patience));
    } else {
        require_ok(mailbox_receive(&mailbox, 0, &occasion, member->patience, &member->ticket));
    }
    member_meet();
    mailbox_destroy(&mailbox);
}

Test(failures, strangers_at_any_listener_delay_nobody)
{
    run_crowd((struct crowd){2, meet_among_strangers, .seconds = 10});
}

/* Longer than a call to a mailbox waits before it probes. */
static void pause_before_speaking(struct member *member)
{
    struct mailbox mailbox;
    require_ok(member_join(member));
    mailbox_init(&mailbox);
    require_ok(mailbox_open(&mailbox, &member->bootstrap));
    struct stream stream = NO_STREAM;
    char body[QUERY_BYTES];
    if (member->rank == 0) {
        struct greeting greeting = {mailbox.token, .is_query = true};
        stream = mailbox_dial(&mailbox, 1);
        sleep(3);
        require(wire_send(stream, &greeting, sizeof greeting, member->patience) &&
                    wire_flush(stream, member->patience),
                "cannot call: %m");
    }
    for (int64_t until_ms = now_ms() + 15000; stream.socket < 0; usleep(1000)) {
        require(now_ms() < until_ms, "the call has not come");
        require_ok(mailbox_take_query(&mailbox, body, &stream));
    }
    member_meet();
    stream_hang_up(&stream);
    mailbox_destroy(&mailbox);
}

Test(failures, a_caller_that_is_slow_to_speak_is_heard)
{
    run_crowd((struct crowd){2, .body = pause_before_speaking});
}
