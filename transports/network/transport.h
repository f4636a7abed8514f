/* What verbs, UCX and TCP each implement. One thread at a time uses an endpoint and its links, and
 * after `open` nothing here waits for a peer. */
#ifndef TUTTI_TRANSPORTS_NETWORK_TRANSPORT_H
#define TUTTI_TRANSPORTS_NETWORK_TRANSPORT_H

#include "src/base/nic.h"
#include "src/base/status.h"
#include "src/bootstrap/address.h"
#include "src/bootstrap/stream.h"

#include <stdbool.h>
#include <stddef.h>

/* The one region that an endpoint's puts read, and that its peers' puts write. */
struct region {
    char *base;
    size_t bytes;
    bool on_gpu;      /* the CPU cannot follow its addresses */
    int dmabuf;       /* a descriptor for all of it, which stays the caller's, or -1 */
    bool needs_flush; /* kernels see a NIC's writes only once the NIC has read from the region */
};

/* Copies `bytes` bytes, which may be none, from an offset of this region to one of the peer's, and
 * then signals. A link's signals arrive in the order of its puts. */
struct put {
    uint64_t from, to;
    uint32_t bytes;
    uint32_t signal;
    void *cookie; /* NULL asks for no `sent` */
    char *copy;   /* read in place of the region. Only a transport with `link_backlog` gets any. */
};

/* Called only from within `progress`. They may put, but must not close anything. */
struct network_events {
    void *context;

    /* The data of this put, and of all before it on the link, is visible to the CPU and to kernels.
     */
    void (*signalled)(void *context, uint32_t peer, uint32_t signal);

    /* The put's source may be overwritten. This needs no later put to bring it about, and comes
     * in the order of a link's puts. */
    void (*sent)(void *context, void *cookie);

    /* The link's last event, after every signal that did arrive. failure_text() says why. */
    void (*broken)(void *context, uint32_t peer, enum status status);
};

/* What the two ends of a link tell each other about themselves. */
enum { CARD_BYTES = 1024 };
struct card {
    uint32_t bytes;
    _Alignas(8) char data[CARD_BYTES];
};

/* A transport's own structs begin with these. */
struct endpoint {
    const struct transport *transport;
    const char *reach; /* how the NIC reaches the region, for the log: "dma-buf", "host memory" */
    bool spent;        /* it makes no more links, though a new one on its NIC may */
};

struct link {
    uint32_t peer;
    bool beyond_repair; /* it broke since its peer has gone, or for a mistake that would recur */
    struct address_text address; /* the peer's, from the start on */
    struct circuit *circuit;     /* likewise */
};

struct transport {
    const char *name; /* as NCCL_NET spells it */

    /* The ports that are up and that the settings allow. With none, it fails and says why. */
    enum status (*list)(struct nic nics[MAX_NICS], uint32_t *count);

    /* Fails if the NIC cannot reach the region; one in host memory may still work. */
    enum status (*open)(const struct nic *nic, const struct region *region,
                        const struct network_events *events, struct endpoint **endpoint);

    /* Its links have been closed. Afterwards nothing touches the region. */
    void (*close)(struct endpoint *endpoint);

    /* Each end opens, and starts once it has the other's card. Neither puts until both have
     * started. `circuit` joins the two ends, and is closed right after the link. */
    enum status (*link_open)(struct endpoint *endpoint, uint32_t peer, struct link **link,
                             struct card *own);
    enum status (*link_start)(struct link *link, const struct card *other, struct circuit *circuit);

    /* Ends a link for this thread's latest failure. `broken` follows, as for any other. Only a
     * transport whose links can be mended has this. */
    void (*link_cut)(struct link *link, enum status status);

    /* Such a transport has this unless its `sent` means "arrived". Of all that the link has sent,
     * only so many bytes at the end could be lost with it. Its data takes the path of its circuit.
     */
    size_t (*link_backlog)(const struct link *link);

    /* Drops what is unsent, with no event. Once its circuit is closed too, the link writes
     * nothing to the region. */
    void (*link_close)(struct link *link);

    /* Only queues, however many are queued already. The next `progress` sends them together. */
    enum status (*put)(struct link *link, const struct put *put);

    /* Returns whether anything moved. */
    bool (*progress)(struct endpoint *endpoint);
};

extern const struct transport transport_verbs, transport_ucx, transport_tcp;

#endif
