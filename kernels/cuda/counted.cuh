/* The team primitives for an all-to-all whose counts are in memory. */
#pragma once

#include "kernels/cuda/queues.cuh"

#include "algorithms/counted.h"

PORTABLE struct agenda *team_agenda()
{
    __shared__ struct agenda agenda;
    return &agenda;
}

PORTABLE void steward_abort(const struct domain *domain)
{
    store_relaxed(const_cast<uint32_t *>(domain->abort), 1);
}
