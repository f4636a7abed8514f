/* The descriptors that this process's networks may come to need. Peers connect on first use, so a
 * limit that is too low would otherwise show only in the middle of a job. */
#ifndef TUTTI_COMM_DESCRIPTORS_H
#define TUTTI_COMM_DESCRIPTORS_H

#include "algorithms/cluster.h"

#include <stddef.h>

/* Books one for each NIC and each rank in another domain than `rank`'s. If all that is booked and
 * open might not fit, it raises the soft limit, and warns if the hard one is too low as well. Gives
 * the count. */
size_t descriptors_book(const struct cluster *cluster, uint32_t rank, uint32_t nics);
void descriptors_unbook(size_t count);

#endif
