/* The descriptors that this process's networks may come to need. Peers connect on first use, so a
 * limit that is too low would otherwise show only in the middle of a job. */
#ifndef TUTTI_COMM_DESCRIPTORS_H
#define TUTTI_COMM_DESCRIPTORS_H

#include "algorithms/cluster.h"
#include "transports/network/network.h"

struct booking;

/* Adds to a booking, which begins as NULL, one network's connection to each rank in another domain
 * than `rank`'s. If all that is booked and open might not fit, it raises the soft limit, and warns
 * if the hard one is too low as well. */
enum status descriptors_book(struct booking **booking, const struct cluster *cluster, uint32_t rank,
                             const struct network_address *addresses);
void descriptors_unbook(struct booking *booking);

#endif
