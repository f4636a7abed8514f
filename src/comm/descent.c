#include "src/comm/comm.h"

#include <stdlib.h>

/* A rendezvous starts where the parent's ranks are known to reach this one. */
static enum status make_ticket(const struct comm *parent, struct ticket *ticket)
{
    return ticket_make(parent->options.ranks > 1 ? &parent->mailbox.own : NULL, ticket);
}

/* The first rank that takes part starts a rendezvous and writes to the others. One that it cannot
 * reach goes into `unreached`, for the rest to hear of at that rendezvous. */
static enum status share_ticket(const struct descent *descent, struct patience patience,
                                struct ticket *ticket, struct failure *unreached)
{
    struct comm *parent = descent->parent;
    const struct occasion *occasion = &descent->occasion;
    uint32_t first = 0;
    while (occasion->left_out[first])
        first++;
    if (parent->options.rank != first)
        return mailbox_receive(&parent->mailbox, first, occasion, patience, ticket);

    struct failure failure = {0};
    failure_keep_first(&failure, make_ticket(parent, ticket));
    failure_keep_first(unreached,
                       mailbox_send(&parent->mailbox, occasion, ticket, &failure, patience));
    return failure_restore(&failure);
}

static enum status shrink(struct comm *child, struct patience patience)
{
    struct comm_options *options = &child->options;
    const struct comm_options *parent = &options->descent.parent->options;
    options->rank = options->ranks = 0;
    for (uint32_t rank = 0; rank < parent->ranks; rank++) {
        bool stays = !options->descent.occasion.left_out[rank];
        options->ranks += stays;
        options->rank += stays && rank < parent->rank;
    }
    return share_ticket(&options->descent, patience, &options->ticket, &child->early_failure);
}

/* The first of each colour starts the rendezvous of its communicator. */
static enum status sort_by_color(struct comm_options *options, struct bootstrap *bootstrap,
                                 struct choice *choices, struct ticket *tickets)
{
    struct choice own = options->descent.choice;
    TRY(bootstrap_allgather(bootstrap, &own, choices, sizeof own));
    uint32_t first = bootstrap->rank;
    options->rank = options->ranks = 0;
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++) {
        if (own.color == NO_COLOR || choices[rank].color != own.color)
            continue;
        first = smaller(first, rank);
        options->ranks++;
        options->rank +=
            choices[rank].key == own.key ? rank < bootstrap->rank : choices[rank].key < own.key;
    }

    struct ticket ticket = {0};
    if (options->ranks > 0 && first == bootstrap->rank)
        TRY(make_ticket(options->descent.parent, &ticket));
    enum status status = bootstrap_allgather(bootstrap, &ticket, tickets, sizeof ticket);
    if (status == STATUS_OK)
        options->ticket = tickets[first];
    else if (ticket.magic)
        ticket_dismiss(&ticket);
    return status;
}

static enum status split(struct comm *child, struct patience patience)
{
    const struct comm_options *parent = &child->options.descent.parent->options;
    struct ticket ticket;
    struct failure unreached = {0};
    struct bootstrap bootstrap;
    TRY(share_ticket(&child->options.descent, patience, &ticket, &unreached));
    TRY(bootstrap_join(&ticket, parent->rank, parent->ranks, patience, &bootstrap));
    struct choice *choices = calloc(parent->ranks, sizeof *choices);
    struct ticket *tickets = calloc(parent->ranks, sizeof *tickets);
    enum status status = choices && tickets ? failure_restore(&unreached) : fail_out_of_memory();
    if (status == STATUS_OK)
        status = sort_by_color(&child->options, &bootstrap, choices, tickets);
    free(tickets);
    free(choices);
    bootstrap_leave(&bootstrap, status);
    return status;
}

enum status descent_resolve(struct comm *child, struct patience patience)
{
    return child->options.descent.splits ? split(child, patience) : shrink(child, patience);
}

enum status descent_meet_again(struct comm *comm, struct bootstrap *bootstrap)
{
    const struct comm_options *options = &comm->options;
    struct patience patience = {comm->profile.settings.values[SETTING_INIT_TIMEOUT],
                                .aborted = &comm->aborted};
    struct descent descent = {.parent = comm};
    struct ticket ticket;
    struct failure unreached = {0};
    TRY(mailbox_number(&comm->mailbox, options->ranks, NULL, 0, &descent.occasion));
    TRY(share_ticket(&descent, patience, &ticket, &unreached));
    TRY(bootstrap_join(&ticket, options->rank, options->ranks, patience, bootstrap));
    enum status status = failure_restore(&unreached);
    if (status != STATUS_OK)
        bootstrap_leave(bootstrap, status);
    return status;
}
