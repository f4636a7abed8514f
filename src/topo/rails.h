/* Which NICs each GPU, or each host rank, should use. */
#ifndef TUTTI_TOPO_RAILS_H
#define TUTTI_TOPO_RAILS_H

#include "src/base/nic.h"
#include "src/base/status.h"

enum { MAX_STRIPES = 4 };

struct nic_choice {
    uint32_t count;             /* at least 1 */
    uint32_t nics[MAX_STRIPES]; /* places in the list that was given */
    uint32_t distance;          /* from the GPU to the farthest of them, as DISTANCE_* */
};

/* The nearest NICs, with the load balanced over all GPUs of the machine. Every process of the
 * machine reaches the same mapping, whichever GPUs it can see. */
enum status rails_for_gpu(const char *bus_id, const struct nic *nics, uint32_t count,
                          struct nic_choice *choice);

/* One NIC for the `index`th host rank of this machine. */
enum status rails_for_host(uint32_t index, const struct nic *nics, uint32_t count,
                           struct nic_choice *choice);

/* Moves the calling thread to those of the job's processors that are nearest to the NIC. */
void rails_move_near(const struct nic *nic);

#endif
