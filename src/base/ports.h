/* Where kernels and the proxy meet. Each lane has a desk of ports in host memory, and the proxy
 * lends it buffers from a pool that the NIC can reach.
 *
 * A port serves tickets in order, and a ticket is one message of at most a slot's length. The
 * kernel asks. The proxy answers with a buffer: one to fill for a send, one that has been filled
 * for a receive. The kernel is done with it. The proxy retires it, once a send's data has left.
 * Its first bytes are an envelope, which the kernels write and check.
 * The messages of one lane and one kind of port, from one rank to another, match in order. */
#ifndef TUTTI_BASE_PORTS_H
#define TUTTI_BASE_PORTS_H

#include "src/base/portable.h"

enum {
    PORT_DEPTH = 8, /* tickets that are asked and not done */

    /* Collectives have the first two ports. Each queue of an exchange has one of the rest. */
    PORT_RECEIVES = 0,
    PORT_SENDS = 1,
    COLLECTIVE_PORTS = 2,
    MAX_QUEUES = 143, /* enough for a whole domain in one launch */

    ENVELOPE_BYTES = 16,

    TAG_SHIFT = 48,
    ASK_SENDS_SHIFT = 47,
    ASK_PEER_SHIFT = 28,
};

/* The first cache line is the kernel's to write, and the second the proxy's. */
struct port {
    uint64_t asks[PORT_DEPTH];
    uint64_t done;
    uint64_t kernel_padding[7];
    uint64_t answers[PORT_DEPTH];
    uint64_t retired;
    uint64_t proxy_padding[7];
};

struct desk {
    uint64_t open_ports; /* the proxy need not look at later ones for asks */
    uint64_t finished;   /* the number of the lane's latest launch to end */
    uint64_t padding[14];
    struct port ports[COLLECTIVE_PORTS + MAX_QUEUES];
};

/* One rank's way to the other domains. */
struct uplink {
    struct desk *desks; /* NULL if there is only one domain */
    char *pool;
    uint64_t launch; /* counts from 1, and is 0 in a graph */
    uint32_t rank, ranks;
    uint32_t domain;
    uint32_t slot_bytes;
};

/* Tells an ask or an answer from the one that stood in its place before. */
PORTABLE uint64_t ticket_tag(uint64_t ticket)
{
    return (ticket / PORT_DEPTH + 1) << TAG_SHIFT;
}

PORTABLE uint64_t untagged(uint64_t word)
{
    return word & ((UINT64_C(1) << TAG_SHIFT) - 1);
}

PORTABLE bool has_tag(uint64_t word, uint64_t ticket)
{
    return word - untagged(word) == ticket_tag(ticket);
}

PORTABLE uint64_t ask_make(uint64_t ticket, bool sends, uint32_t peer, uint32_t bytes)
{
    return ticket_tag(ticket) | (uint64_t)sends << ASK_SENDS_SHIFT |
           (uint64_t)peer << ASK_PEER_SHIFT | bytes;
}

PORTABLE bool ask_sends(uint64_t ask)
{
    return ask >> ASK_SENDS_SHIFT & 1;
}

PORTABLE uint32_t ask_peer(uint64_t ask)
{
    return (ask & ((UINT64_C(1) << ASK_SENDS_SHIFT) - 1)) >> ASK_PEER_SHIFT;
}

PORTABLE uint32_t ask_bytes(uint64_t ask)
{
    return ask & ((UINT64_C(1) << ASK_PEER_SHIFT) - 1);
}

#endif
