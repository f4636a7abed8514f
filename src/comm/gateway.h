/* A communicator's way to the other domains: a transport that all ranks can use, this rank's NICs,
 * the pool that they reach, and a clerk on each NIC's proxy. */
#ifndef TUTTI_COMM_GATEWAY_H
#define TUTTI_COMM_GATEWAY_H

#include "src/comm/comm.h"
#include "src/comm/descriptors.h"

/* All ranks call this together. It completes the model and the domain's uplink. Whether it succeeds
 * or not, gateway_close undoes it. */
enum status gateway_open(struct comm *comm, struct bootstrap *bootstrap,
                         const struct profile *profiles);

const struct carrier *gateway_carrier(const struct gateway *gateway);

/* For any network of the communicator: its options but for the events, and then, on all ranks
 * together, the exchange of addresses. */
struct network_options gateway_network(const struct comm *comm, const struct carrier *carrier,
                                       uint32_t stripe, struct region region,
                                       const struct bootstrap *bootstrap);
enum status gateway_introduce(const struct comm *comm, struct bootstrap *bootstrap,
                              struct network *network, const struct network_address *own,
                              struct booking **booking);

/* Whether a send of that length might end before its receive has begun. */
bool gateway_may_send_unasked(const struct gateway *gateway, uint64_t bytes);
struct desk *gateway_desks(const struct gateway *gateway);

/* Leaving ends the traffic, after a drain. Closing frees the memory too, once no kernel of the
 * communicator can run any more. Both do nothing without a gateway. */
void gateway_leave(struct comm *comm);
void gateway_close(struct comm *comm);

/* Tells the proxies of a batch before it is launched or `captured`, since a launch may block. Both
 * do nothing with NULL. */
void gateway_expect(struct gateway *gateway, struct batch_head *batch, bool captured);
void gateway_cancel_expected(struct gateway *gateway);

/* In place of that for a host rank, which has one lane: the shift that the batch needs, or NULL. */
struct shift *gateway_shift_for(struct gateway *gateway, const struct batch_head *batch);

#endif
