/* A porter serves the docks of one stripe of one router, through one NIC. One thread at a time uses
 * it. */
#ifndef TUTTI_TRANSPORTS_PROXY_PORTER_H
#define TUTTI_TRANSPORTS_PROXY_PORTER_H

#include "src/base/docks.h"
#include "transports/proxy/clerk.h"

enum { NEWS_BITS = 60 };

struct porter;

/* What a porter must know of a rank. */
struct partner {
    bool is_far;       /* in another domain */
    bool sends[TRIPS]; /* to this rank, on every such trip */
};

struct porter_options {
    struct network_options network; /* without events */
    struct docks docks;
    uint32_t stripe, stripes; /* it has every lane whose remainder is its stripe */
    const struct partner *partners;

    /* The first news that is not 0 goes to all far ranks, whose porters `hear` it. */
    uint64_t (*news)(void *owner);
    void (*hear)(void *owner, uint64_t news);

    /* Told once, with failure_text(), that a put to or from `peer` can never arrive. */
    void (*give_up)(void *owner, uint32_t peer, enum status status);
    void *owner;
};

enum status porter_open(const struct porter_options *options, struct porter **porter,
                        struct network_address *address);
void porter_close(struct porter *porter);

struct network *porter_network(const struct porter *porter);

/* Starts to connect to all that will send to it, once its network has their addresses. */
void porter_greet(struct porter *porter);

/* These are as a clerk's. */
bool porter_work(struct porter *porter, enum outlook outlook);
void porter_take_leave(struct porter *porter);
bool porter_is_busy(const struct porter *porter);

#endif
