/* Puts as UCP's active messages. UCX copies small ones, and fetches large ones straight into the
 * region, so they finish in any order: the receiver numbers them back into line. UCP's own put is
 * no use here, since its fence orders no message and may wait for the peer. */
#ifndef TUTTI_TRANSPORTS_NETWORK_UCX_ENDPOINT_H
#define TUTTI_TRANSPORTS_NETWORK_UCX_ENDPOINT_H

#include "transports/network/circuit.h"
#include "transports/network/put_queue.h"
#include "transports/network/ucx/library.h"

#include <sys/queue.h>

enum { PUT_MESSAGE = 0, SEND_WINDOW = 64 };

struct ucx_header {
    uint64_t to;
    uint32_t slot; /* of the link at the receiver */
    uint32_t number, signal, unused;
};

struct ucx_send {
    struct ucx_header header; /* UCX reads it until the request is done */
    void *request;            /* or NULL */
    void *cookie;
};

struct ucx_link {
    struct link link;
    struct ucx_endpoint *endpoint;
    ucp_ep_h ep;
    uint32_t remote_slot;
    struct failure failure; /* to be reported */
    bool ended;             /* broken or closed */

    bool busy;
    TAILQ_ENTRY(ucx_link) among_busy;

    struct put_queue waiting;
    struct ucx_send window[SEND_WINDOW];
    uint32_t posted, retired;

    /* From number `delivered` on. A cookie is NULL until the put's header comes, then the request
     * that fetches its data, or the link itself if the data is in place. */
    struct put_queue arrivals;
    uint32_t delivered;
};

struct ucx_endpoint {
    struct endpoint endpoint;
    struct region region;
    struct network_events events;
    ucp_context_h context;
    ucp_mem_h memory;
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t address_bytes;

    struct subscriber subscriber; /* circuits carry nothing, but tell when a peer has gone */
    int64_t looked_ms;

    /* By slot. A closed link stays, since messages and callbacks may still name it. */
    struct ucx_link **links;
    uint32_t link_count;
    TAILQ_HEAD(, ucx_link) busy; /* links with something to send, deliver or report */
};

enum status ucx_link_open(struct endpoint *base, uint32_t peer, struct link **opened,
                          struct card *own);
enum status ucx_link_start(struct link *base, const struct card *other, struct circuit *circuit);
void ucx_link_close(struct link *base);

void ucx_link_set_busy(struct ucx_link *link, bool busy);

/* Keeps a failure for progress to report. */
void ucx_link_check(struct ucx_link *link, enum status status);
enum status ucx_link_verdict(const struct ucx_link *link, ucs_status_t result);

/* Gives up a link's requests, which UCX frees once they end. */
void ucx_link_abandon(struct ucx_link *link);

enum status ucx_put(struct link *base, const struct put *put);
bool ucx_progress(struct endpoint *base);

/* Lets UCX do all that it can without a peer. */
void ucx_drain(struct ucx_endpoint *endpoint);

ucs_status_t ucx_on_message(void *context, const void *header, size_t header_bytes, void *data,
                            size_t bytes, const ucp_am_recv_param_t *details);

#endif
