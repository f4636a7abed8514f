/* Rendezvous whose ranks differ in their keys, or whose ids and packets are in other hands. */
#include "tests/bootstrap/crowd.h"
#include "tests/tls/meddler.h"
#include "tests/tls/use_key.h"

#include "src/bootstrap/mailbox.h"
#include "src/bootstrap/root.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

#define require_failure(call, words)                                                    \
    require((call) != STATUS_OK && strstr(failure_text(), words), "%s gave: %s", #call, \
            failure_text())

static void with_key(const struct crowd *crowd)
{
    (void)crowd;
    use_key(KEY);
}

static void with_no_key_in_cc(const struct crowd *crowd)
{
    (void)crowd;
    setenv("NCCL_TUTTI_CC", "on", 1);
}

static void set_guard(enum guard_kind kind)
{
    unsetenv("NCCL_TUTTI_KEY_FILE");
    setenv("NCCL_TUTTI_CC", kind == GUARD_NONE ? "off" : "on", 1);
    if (kind == GUARD_TLS)
        use_key(KEY);
}

static int listen_on_loopback(union address *address)
{
    int listener;
    require_ok(address_loopback(0, address));
    require_ok(wire_listen(address, &(struct guard){GUARD_NONE}, &listener));
    return listener;
}

static void with_key_and_fixed_address(const struct crowd *crowd)
{
    union address address;
    with_key(crowd);
    close(listen_on_loopback(&address));
    setenv("NCCL_COMM_ID", address_show(&address).text, 1);
}

static void join_and_gather(struct member *member)
{
    require_ok(member_join(member));
    require_ok(check_allgather(&member->bootstrap, 8));
    bootstrap_leave(&member->bootstrap, STATUS_OK);
}

/* The host knows the id, with which a caller in clear could dismiss the root or take a place. */
static void call_with_the_token_alone(const struct ticket *ticket, uint32_t ranks)
{
    struct hello hello = {ticket->token, 1, ranks, WIRE_VERSION, .guard = GUARD_TLS};
    struct guard none = {GUARD_NONE};
    struct door door = root_door(ticket, &none);
    struct stream call = wire_dial(&ticket->root, &door);
    uint32_t bytes;
    require(wire_send(call, &hello, sizeof hello, patience_of(60)) &&
                !wire_receive_frame(call, &bytes, &(struct failure){0}, patience_of(60)),
            "the root answered");
    stream_hang_up(&call);
}

static void come_with_the_wrong_key_first(struct member *member)
{
    if (member->rank == 1) {
        use_key(OTHER_KEY);
        require_failure(member_join(member), "different key");
        ticket_dismiss(&member->ticket);
        call_with_the_token_alone(&member->ticket, 0);
        call_with_the_token_alone(&member->ticket, member->ranks);
        use_key(KEY);
    }
    if (!member->ticket.fixed)
        member_meet();
    join_and_gather(member);
}

Test(meetings, a_wrong_key_fails_its_caller_and_nobody_else)
{
    run_crowd((struct crowd){3, come_with_the_wrong_key_first, .prepare = with_key});
    run_crowd(
        (struct crowd){3, come_with_the_wrong_key_first, .prepare = with_key_and_fixed_address});
}

static void wait_for_a_wrong_key(struct member *member)
{
    use_key(OTHER_KEY);
    require_failure(member_join(member), "different key");
    use_key(KEY);
    member->ranks = 2;
    member->patience.seconds = 1;
    require_failure(member_join(member) ?: bootstrap_barrier(&member->bootstrap),
                    "turned away for its TLS key");
}

Test(meetings, the_deadline_recalls_a_wrong_key)
{
    run_crowd((struct crowd){1, wait_for_a_wrong_key, .prepare = with_key});
}

static void refuse_other_ids(struct member *member)
{
    int listener = listen_on_loopback(&member->ticket.root);
    for (enum guard_kind own = GUARD_NONE; own <= GUARD_TLS; own++) {
        set_guard(own);
        for (member->ticket.guard = 0; member->ticket.guard < 4; member->ticket.guard++) {
            if (member->ticket.guard == own)
                continue;
            require_failure(member_join(member), "NCCL_TUTTI_KEY_FILE");
            ticket_dismiss(&member->ticket);
        }
    }
    require(accept(listener, NULL, NULL) < 0, "the root was called");
}

Test(meetings, no_id_changes_a_ranks_guard)
{
    run_crowd((struct crowd){1, .body = refuse_other_ids});
}

/* With NCCL_COMM_ID each rank makes its own id, so only the root can tell. */
static void differ_at_a_fixed_address(struct member *member)
{
    const enum guard_kind *kinds = member->crowd->argument;
    set_guard(kinds[member->rank]);
    require_ok(ticket_make_or_look_up(&member->ticket));
    if (member->rank == 1)
        require_failure(member_join(member), "NCCL_TUTTI_KEY_FILE");
    else
        member_join(member);
    member_meet();
}

Test(meetings, ranks_that_differ_at_a_fixed_address_fail_at_once)
{
    static const enum guard_kind pairs[][2] = {
        {GUARD_TLS, GUARD_NONE}, {GUARD_NONE, GUARD_TLS}, {GUARD_NONE, GUARD_LOOPBACK}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        run_crowd((struct crowd){2, differ_at_a_fixed_address, .argument = pairs[i],
                                 .prepare = with_key_and_fixed_address});
}

static void join_through_a_meddler(struct member *member)
{
    enum status status = member->rank == 0 ? member_join(member) : STATUS_OK;
    member_meet();
    if (member->rank == 1) {
        meddle(&member->ticket.root, *(const struct meddling *)member->crowd->argument);
        status = member_join(member);
    }
    require_failure(status ?: bootstrap_barrier(&member->bootstrap), "data was altered");
    member_meet();
}

/* The hello, the introduction, and the word that the rank is linked. */
Test(meetings, an_altered_byte_fails_all_ranks)
{
    static const struct meddling all[] = {{TO_CALLEE, 2}, {TO_CALLER, 3}, {TO_CALLEE, 3}};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        run_crowd(
            (struct crowd){2, join_through_a_meddler, .argument = &all[i], .prepare = with_key});
}

static void write_through_a_meddler(struct member *member)
{
    struct mailbox mailbox;
    struct occasion occasion;
    require_ok(member_join(member));
    mailbox_init(&mailbox);
    require_ok(mailbox_open(&mailbox, &member->bootstrap));
    require_ok(mailbox_number(&mailbox, 2, NULL, 0, &occasion));
    if (member->rank == 0) {
        meddle(&mailbox.addresses[1], (struct meddling){TO_CALLEE, 2});
        require_ok(mailbox_send(&mailbox, &occasion, &member->ticket, &(struct failure){0},
                                member->patience));
    } else {
        require_failure(mailbox_receive(&mailbox, 0, &occasion, member->patience, &member->ticket),
                        "data was altered");
    }
    member_meet();
    mailbox_destroy(&mailbox);
}

Test(meetings, an_altered_letter_is_named)
{
    run_crowd((struct crowd){2, write_through_a_meddler, .prepare = with_key});
}

static void be_on_two_hosts(struct member *member)
{
    uint32_t machines[4];
    setenv("NCCL_HOSTID", member->rank < 3 ? "here" : "there", 1);
    require_ok(member_join(member));
    require_status(bootstrap_locate(&member->bootstrap, machines), STATUS_USAGE,
                   "Ranks 0 and 3 are on different hosts. " GUARD_NEEDS_KEY);
    member_meet();
}

Test(meetings, hosts_that_share_loopback_still_need_a_key)
{
    run_crowd((struct crowd){4, be_on_two_hosts, .prepare = with_no_key_in_cc});
}
