/* Where a router's kernels and its porters meet, in host memory. Each lane has a dock for each slot
 * and each of the two trips of a batch.
 *
 * On a trip, a lane puts at most one stretch of its depot into each other rank's. The kernel writes
 * the orders and posts the batch's number. The porter retires that number once all have left, and
 * the porter at the other end counts each arrival. No kernel need run meanwhile. */
#ifndef TUTTI_BASE_DOCKS_H
#define TUTTI_BASE_DOCKS_H

#include "src/base/portable.h"

enum trip { TRIP_OUT, TRIP_BACK, TRIPS };

/* A dock has one for each rank. Where the two never trade, it stays as zeros. */
struct berth {
    uint64_t from, to; /* offsets in this depot and in the peer's */
    uint64_t bytes;
    uint64_t ordered; /* not 0 until the porter has sent it */
    uint64_t arrived; /* the porter's: the latest batch to come from that rank */
};

/* The first cache line is the kernel's to write, and the second the porter's. Berths follow. */
struct dock {
    uint64_t posted;
    uint64_t finished; /* in a lane's first dock: the number of its latest launch to end */
    uint64_t kernel_padding[6];
    uint64_t retired;
    uint64_t porter_padding[7];
};

struct docks {
    char *base; /* NULL if there is only one domain */
    uint32_t ranks, lanes, slots;
};

PORTABLE uint32_t dock_number(struct docks docks, uint32_t lane, uint32_t slot, enum trip trip)
{
    return (lane * docks.slots + slot) * TRIPS + trip;
}

PORTABLE size_t dock_offset(struct docks docks, uint32_t number)
{
    return number * (sizeof(struct dock) + docks.ranks * sizeof(struct berth));
}

PORTABLE size_t docks_bytes(struct docks docks)
{
    return dock_offset(docks, dock_number(docks, docks.lanes, 0, TRIP_OUT));
}

PORTABLE struct dock *dock_at(struct docks docks, uint32_t number)
{
    return (struct dock *)(docks.base + dock_offset(docks, number));
}

PORTABLE struct berth *dock_berth(struct dock *dock, uint32_t rank)
{
    return (struct berth *)(dock + 1) + rank;
}

#endif
