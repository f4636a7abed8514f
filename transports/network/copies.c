#include "transports/network/copies.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_HEADER_BYTES = 8, WEIGHT_BETWEEN_TRIMS = 256 << 10 };

static size_t weight_of(const struct put *put)
{
    return LEAST_HEADER_BYTES + (size_t)put->bytes;
}

enum status copies_keep(struct copies *copies, struct put put, const struct region *region)
{
    put.cookie = NULL;
    if (put.bytes > 0 && !put.copy) {
        put.copy = malloc(put.bytes);
        if (!put.copy)
            return fail_out_of_memory();
        memcpy(put.copy, region->base + put.from, put.bytes);
    }
    enum status status = put_queue_push(&copies->puts, &put);
    if (status == STATUS_OK)
        copies->weight += weight_of(&put);
    else
        free(put.copy);
    return status;
}

bool copies_are_many(const struct copies *copies)
{
    return copies->weight >= copies->trimmed_weight + WEIGHT_BETWEEN_TRIMS;
}

void copies_trim(struct copies *copies, size_t backlog)
{
    while (copies->puts.count > 0 &&
           copies->weight - weight_of(put_queue_at(&copies->puts, 0)) >= backlog) {
        struct put put = put_queue_pop(&copies->puts);
        copies->weight -= weight_of(&put);
        free(put.copy);
    }
    copies->trimmed_weight = copies->weight;
}

enum status copies_put_back(struct copies *copies, struct put_queue *unsent)
{
    for (struct put_queue *puts = &copies->puts; puts->count > 0; puts->count--) {
        const struct put *newest = put_queue_at(puts, puts->count - 1);
        TRY(put_queue_push_front(unsent, newest));
        copies->weight -= weight_of(newest);
    }
    copies->trimmed_weight = 0;
    return STATUS_OK;
}
