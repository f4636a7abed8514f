/* Reliable connections: from nothing, through INIT and RTR, to ready to send. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_QUEUE_PAIR_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_QUEUE_PAIR_H

#include "transports/network/verbs/port.h"

/* What all queue pairs of an endpoint share. */
struct queues {
    struct port port;
    struct ibv_pd *domain;
    struct ibv_cq *completions;
    struct ibv_srq *receives;
};

/* What one end tells the other. */
struct pair_address {
    struct port_address port;
    uint32_t number, first_packet;
};

struct queue_pair {
    struct ibv_qp *qp;
    struct pair_address address;
    struct alarm alarm;
};

/* Even after a failure, the pair must be closed. `depth` is that of its send queue. */
enum status pair_open(struct queues *queues, uint32_t depth, struct queue_pair *pair);
enum status pair_connect(struct queue_pair *pair, const struct port *port,
                         const struct pair_address *other);

/* Nothing more is sent or received, and what was posted completes with an error. */
void pair_stop(struct queue_pair *pair);
void pair_close(struct queue_pair *pair);

#endif
