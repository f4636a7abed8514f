/* The team primitives for an all-to-all whose counts are in memory. */
#ifndef TUTTI_KERNELS_HOST_COUNTED_H
#define TUTTI_KERNELS_HOST_COUNTED_H

#include "kernels/host/queues.h"

#include "algorithms/counted.h"

PORTABLE struct agenda *team_agenda(void)
{
    static _Thread_local struct agenda agenda;
    return &agenda;
}

PORTABLE void steward_abort(const struct domain *domain)
{
    __atomic_store_n((uint32_t *)domain->abort, 1, __ATOMIC_RELAXED);
}

#endif
