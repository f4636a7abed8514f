#include "src/bootstrap/ticket.h"

#include "src/bootstrap/root.h"

#include <string.h>

static void ticket_clear(struct ticket *ticket)
{
    memset(ticket, 0, sizeof *ticket);
    ticket->magic = WIRE_MAGIC;
    ticket->version = WIRE_VERSION;
}

enum status ticket_make(const union address *address, struct ticket *ticket)
{
    ticket_clear(ticket);
    TRY(random_fill(&ticket->token, sizeof ticket->token));
    if (address)
        ticket->root = *address;
    else
        TRY(address_choose(&ticket->root));
    return root_start(ticket);
}

enum status ticket_make_or_look_up(struct ticket *ticket)
{
    char text[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_COMM_ID, text));
    if (!*text)
        return ticket_make(NULL, ticket);
    ticket_clear(ticket);
    ticket->fixed = true;
    ticket->token = (struct token){{WIRE_MAGIC, WIRE_MAGIC}};
    return address_look_up(setting_name(SETTING_COMM_ID), text, &ticket->root, &ticket->guessed);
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

void ticket_dismiss(const struct ticket *ticket)
{
    struct hello hello;
    memset(&hello, 0, sizeof hello);
    hello.token = ticket->token;
    int connection = wire_dial(&ticket->root);
    if (connection >= 0)
        wire_send(connection, &hello, sizeof hello, patience_of(WIRE_CALL_SECONDS));
    wire_hang_up(&connection);
}

/* The root of an init that failed may still be waiting for ranks to tell. */
enum status ticket_honor(const struct ticket *ticket)
{
    enum { VACATE_SECONDS = 2 };
    struct ticket copy = *ticket;
    if (ticket->guessed)
        copy.root = address_everywhere(&ticket->root);
    if (address_in_use(&copy.root))
        ticket_dismiss(ticket);
    for (struct patience patience = patience_of(VACATE_SECONDS); address_in_use(&copy.root);)
        if (!patience_poll(patience, NULL, 0))
            break;
    return root_start(&copy);
}
