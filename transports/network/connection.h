/* The state of a network. network.c is its interface, and connection.c keeps a link to a peer. */
#ifndef TUTTI_TRANSPORTS_NETWORK_CONNECTION_H
#define TUTTI_TRANSPORTS_NETWORK_CONNECTION_H

#include "transports/network/adapters.h"
#include "transports/network/copies.h"
#include "transports/network/outage.h"
#include "transports/network/put_queue.h"
#include "transports/network/route.h"
#include "transports/network/switchboard.h"

#define NEVER INT64_MAX

enum stage {
    STAGE_UNLINKED,
    STAGE_DIALLING,
    STAGE_ANSWERED,
    STAGE_UP,
    STAGE_FALLEN, /* its link is yet to be closed, and then it is unlinked */
    STAGE_BROKEN,
};

/* All that passes between this rank and one peer, on however many links. */
struct connection {
    struct network *network;
    uint32_t peer;
    enum stage stage;
    int64_t due_ms; /* for what its stage does when time is up */

    struct mooring mooring;
    bool probing; /* the link's next `sent` is that of its first, empty put */

    struct put_queue unsent;
    uint64_t sent, heard; /* puts to the peer, and its signals */

    /* Where a link's path is its call's, and both ends have a spare. */
    bool keeps_copies;
    struct copies copies;
    uint32_t home;    /* the place of the peer's address that the first link had */
    bool is_detoured; /* this end's call has reached the peer at another */

    struct call *dial;
    struct stream crossed; /* the peer's dial that lost to ours, if any */
    uint64_t dials, peers_dials;
    struct route route;

    struct outage outage;
    int64_t homing_ms; /* when a link that is on a spare NIC tries for home */
    struct failure failure;
    struct connection *next_to_tidy;
};

struct network {
    struct network_options options;
    struct adapters adapters;
    struct switchboard board;
    int64_t looked_ms, due_ms; /* no connection is due earlier */
    int64_t patience_ms;
    bool has_spare_interface;

    struct network_address *addresses;
    struct connection **connections; /* by rank, and NULL until first used */
    struct connection *to_tidy;

    /* Stands for every peer for whose own connection there was no memory. */
    struct connection starved;
};

bool connection_can_mend(const struct connection *connection);

void connection_put(struct connection *connection, const struct put *put);

/* What the switchboard, the link and the clock have for it. */
void connection_take_call(struct connection *connection, struct call *call);
void connection_take_signal(struct connection *connection, uint32_t signal);
void connection_take_sent(struct connection *connection);
void connection_take_failure(struct connection *connection, enum status status);
void connection_take_time(struct connection *connection);

/* Ends it for good, unless `status` is OK. */
void connection_check(struct connection *connection, enum status status);

/* Outside the transport's events, for one that has fallen or broken. */
void connection_tidy(struct connection *connection);

void connection_close(struct connection *connection);

#endif
