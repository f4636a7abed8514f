/* Puts that wait their turn. A queue of all zeros is empty. */
#ifndef TUTTI_TRANSPORTS_NETWORK_PUT_QUEUE_H
#define TUTTI_TRANSPORTS_NETWORK_PUT_QUEUE_H

#include "transports/network/transport.h"

struct put_queue {
    struct put *ring;
    size_t capacity; /* 0 or a power of two */
    size_t first, count;
};

enum status put_queue_push(struct put_queue *queue, const struct put *put);
enum status put_queue_push_front(struct put_queue *queue, const struct put *put);
void put_queue_clear(struct put_queue *queue);

/* Valid until the next push. */
static inline struct put *put_queue_at(const struct put_queue *queue, size_t place)
{
    return &queue->ring[(queue->first + place) & (queue->capacity - 1)];
}

static inline struct put put_queue_pop(struct put_queue *queue)
{
    struct put put = *put_queue_at(queue, 0);
    queue->first++;
    queue->count--;
    return put;
}

static inline bool region_holds(const struct region *region, uint64_t offset, uint64_t bytes)
{
    return offset <= region->bytes && bytes <= region->bytes - offset;
}

#endif
