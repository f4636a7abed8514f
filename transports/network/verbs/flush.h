/* Makes the NIC's writes visible to kernels. A read does not overtake writes on PCIe, so once the
 * NIC has read from the region, all that it wrote before has reached the GPU. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_FLUSH_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_FLUSH_H

#include "transports/network/transport.h"
#include "transports/network/verbs/queue_pair.h"

struct flush {
    struct queue_pair pair; /* connected to itself */
    void *page;             /* where the reads land */
    struct ibv_mr *keys;
};

/* Even after a failure, it must be closed. */
enum status flush_open(struct queues *queues, struct flush *flush);
void flush_close(struct flush *flush);

/* One at a time. It completes with `id`. */
enum status flush_post(struct flush *flush, const struct port *port, const struct region *region,
                       uint32_t key, uint64_t id);

#endif
