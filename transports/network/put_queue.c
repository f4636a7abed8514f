#include "transports/network/put_queue.h"

#include <stdlib.h>

static enum status grow(struct put_queue *queue)
{
    size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
    struct put *ring = malloc(capacity * sizeof *ring);
    if (!ring)
        return fail_out_of_memory();
    for (size_t i = 0; i < queue->count; i++)
        ring[i] = *put_queue_at(queue, i);
    free(queue->ring);
    *queue = (struct put_queue){ring, capacity, 0, queue->count};
    return STATUS_OK;
}

enum status put_queue_push(struct put_queue *queue, const struct put *put)
{
    if (queue->count == queue->capacity)
        TRY(grow(queue));
    queue->ring[(queue->first + queue->count++) & (queue->capacity - 1)] = *put;
    return STATUS_OK;
}

/* The ring has room for one more, so also before its first. */
enum status put_queue_push_front(struct put_queue *queue, const struct put *put)
{
    TRY(put_queue_push(queue, put));
    queue->first--;
    *put_queue_at(queue, 0) = *put;
    return STATUS_OK;
}

void put_queue_clear(struct put_queue *queue)
{
    free(queue->ring);
    *queue = (struct put_queue){0};
}
