#include "src/bootstrap/ticket.h"

#include "src/bootstrap/job_token.h"
#include "src/bootstrap/lookup.h"
#include "src/bootstrap/root.h"

#include <string.h>

static void ticket_clear(struct ticket *ticket, const struct guard *guard)
{
    memset(ticket, 0, sizeof *ticket);
    ticket->magic = WIRE_MAGIC;
    ticket->version = WIRE_VERSION;
    ticket->guard = guard->kind;
}

static enum status make(const union address *address, const struct guard *guard,
                        struct ticket *ticket)
{
    ticket_clear(ticket, guard);
    TRY(random_fill(&ticket->token, sizeof ticket->token));
    if (guard->kind == GUARD_LOOPBACK)
        TRY(address_loopback(0, &ticket->root));
    else if (address)
        ticket->root = *address;
    else
        TRY(address_choose(&ticket->root));
    return root_start(ticket, guard, !address);
}

enum status ticket_make(const union address *address, struct ticket *ticket)
{
    struct guard guard;
    TRY(guard_read(&guard));
    enum status status = make(address, &guard, ticket);
    guard_wipe(&guard);
    return status;
}

enum status ticket_make_or_look_up(struct ticket *ticket)
{
    char text[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_COMM_ID, text));
    if (!*text)
        return ticket_make(NULL, ticket);
    struct guard guard;
    TRY(guard_read(&guard));
    guard_wipe(&guard);
    ticket_clear(ticket, &guard);
    ticket->fixed = true;
    TRY(job_token_read(&ticket->token));
    TRY(address_look_up(setting_name(SETTING_COMM_ID), text, &ticket->root, &ticket->guessed));
    if (guard.kind != GUARD_LOOPBACK || !address_is_own(&ticket->root) ||
        address_is_loopback(&ticket->root))
        return STATUS_OK;
    ticket->guessed = false;
    return address_loopback(address_port(&ticket->root), &ticket->root);
}

enum status ticket_check(const struct ticket *ticket)
{
    if (ticket->magic != WIRE_MAGIC)
        return fail(STATUS_ARGUMENT,
                    "The unique id did not come from Tutti's ncclGetUniqueId. Pass all 128 bytes "
                    "unchanged, and load Tutti on every rank.");
    if (ticket->version != WIRE_VERSION)
        return fail(STATUS_USAGE,
                    "The unique id comes from a Tutti with protocol %u, but this one has %d. Load "
                    "the same release on every rank.",
                    ticket->version, WIRE_VERSION);
    return STATUS_OK;
}

enum status ticket_check_guard(const struct ticket *ticket, const struct guard *guard)
{
    TRY(guard_match(guard, ticket->guard));
    if (guard->kind == GUARD_LOOPBACK && (ticket->guessed || !address_is_loopback(&ticket->root)))
        return fail(STATUS_USAGE, "The rendezvous at %s is on another host. " GUARD_NEEDS_KEY,
                    address_show(&ticket->root).text);
    return STATUS_OK;
}

static void dismiss(const struct ticket *ticket, const struct guard *guard)
{
    struct hello hello;
    memset(&hello, 0, sizeof hello);
    hello.token = ticket->token;
    struct door door = root_door(ticket, guard);
    struct stream call = wire_dial(&ticket->root, &door);
    struct patience patience = patience_of(WIRE_CALL_SECONDS);
    if (call.socket >= 0 && wire_send(call, &hello, sizeof hello, patience))
        wire_flush(call, patience);
    stream_hang_up(&call);
}

void ticket_dismiss(const struct ticket *ticket)
{
    struct guard guard;
    if (guard_read(&guard) == STATUS_OK && ticket_check_guard(ticket, &guard) == STATUS_OK)
        dismiss(ticket, &guard);
    guard_wipe(&guard);
}

/* The root of an init that failed may still be waiting for ranks to tell. */
enum status ticket_honor(const struct ticket *ticket, const struct guard *guard)
{
    enum { VACATE_SECONDS = 2 };
    struct ticket copy = *ticket;
    if (ticket->guessed)
        copy.root = address_everywhere(&ticket->root);
    if (address_in_use(&copy.root))
        dismiss(ticket, guard);
    for (struct patience patience = patience_of(VACATE_SECONDS); address_in_use(&copy.root);)
        if (!patience_poll(patience, NULL, 0))
            break;
    return root_start(&copy, guard, false);
}
