/* A clerk serves the desks of one stripe of one communicator, through one NIC. One thread at a time
 * uses it. */
#ifndef TUTTI_TRANSPORTS_PROXY_CLERK_H
#define TUTTI_TRANSPORTS_PROXY_CLERK_H

#include "transports/network/network.h"
#include "transports/proxy/pool.h"

struct clerk;

struct clerk_options {
    struct network_options network; /* without events */
    struct pool pool;
    uint32_t stripe;
    struct desk *desks;

    /* Told once, with failure_text(), that a message to or from `peer` can never arrive. */
    void (*give_up)(void *owner, uint32_t peer, enum status status);
    void *owner;
};

enum status clerk_open(const struct clerk_options *options, struct clerk **clerk,
                       struct network_address *address);
void clerk_close(struct clerk *clerk);

struct network *clerk_network(const struct clerk *clerk);

/* What its communicator's kernels may bring. The last three are in the order of urgency. */
enum outlook { OUTLOOK_ENDED, OUTLOOK_QUIET, OUTLOOK_GRAPHS, OUTLOOK_WORK };

/* Returns whether anything moved. */
bool clerk_work(struct clerk *clerk, enum outlook outlook);

/* Serves the desks and leaves the network alone. Returns whether a ticket was answered. */
bool clerk_lend(struct clerk *clerk);

/* Closing a connection can lose what is still on its way, so first every peer is asked to confirm
 * that it has had all. */
void clerk_take_leave(struct clerk *clerk);

/* Whether it waits for a kernel or a peer. */
bool clerk_is_busy(const struct clerk *clerk);

#endif
