#include "src/bootstrap/bootstrap.h"

#include "src/base/span.h"

#include <stdlib.h>
#include <string.h>

uint32_t bootstrap_rank_name(const struct bootstrap *bootstrap, uint32_t rank)
{
    return bootstrap->names ? bootstrap->names[rank] : rank;
}

void bootstrap_leave(struct bootstrap *bootstrap, enum status outcome)
{
    /* Others may still be watching their links, and would take this for a death. */
    if (outcome == STATUS_OK && bootstrap->tree.watched)
        outcome = bootstrap_barrier(bootstrap);
    tree_close(&bootstrap->tree, outcome);
    free(bootstrap->names);
    bootstrap->names = NULL;
}

static enum status fail_out_of_step(void)
{
    return fail(STATUS_INTERNAL, "The ranks took different steps during initialisation.");
}

/* A round in which each rank gives `bytes`, or nothing if `mine` is NULL. */
static enum status exchange(struct bootstrap *bootstrap, const void *mine, size_t bytes,
                            size_t *count)
{
    struct tree *tree = &bootstrap->tree;
    struct record record = {bootstrap->rank, bytes};
    TRY(tree_round(tree, mine ? &record : NULL, mine));
    size_t stride = sizeof record + bytes;
    *count = tree->bytes / stride;
    for (size_t i = 0; i < *count; i++) {
        memcpy(&record, tree->records + i * stride, sizeof record);
        if (record.rank >= bootstrap->ranks || record.bytes != bytes)
            return fail_out_of_step();
    }
    return tree->bytes % stride ? fail_out_of_step() : STATUS_OK;
}

/* One of the last exchange's records. */
static const void *given(const struct bootstrap *bootstrap, size_t index, size_t bytes,
                         uint32_t *rank)
{
    struct record record;
    const char *start = bootstrap->tree.records + index * (sizeof record + bytes);
    memcpy(&record, start, sizeof record);
    *rank = record.rank;
    return start + sizeof record;
}

enum status bootstrap_allgather(struct bootstrap *bootstrap, const void *mine, void *all,
                                size_t bytes)
{
    size_t count;
    TRY(exchange(bootstrap, bytes ? mine : NULL, bytes, &count));
    if (count != (bytes ? bootstrap->ranks : 0))
        return fail_out_of_step();
    for (size_t i = 0; i < count; i++) {
        uint32_t rank;
        const void *data = given(bootstrap, i, bytes, &rank);
        memcpy((char *)all + rank * bytes, data, bytes);
    }
    return STATUS_OK;
}

enum status bootstrap_barrier(struct bootstrap *bootstrap)
{
    return bootstrap_allgather(bootstrap, NULL, NULL, 0);
}

enum status bootstrap_vote(struct bootstrap *bootstrap, enum status mine, struct failure *verdict)
{
    struct failure ballot = {0};
    size_t count;
    failure_keep_first(&ballot, mine);
    *verdict = (struct failure){0};
    TRY(exchange(bootstrap, mine == STATUS_OK ? NULL : &ballot, sizeof ballot, &count));

    uint32_t lowest = UINT32_MAX, rank;
    for (size_t i = 0; i < count; i++) {
        const void *data = given(bootstrap, i, sizeof ballot, &rank);
        if (rank < lowest)
            memcpy(&ballot, data, sizeof ballot);
        lowest = smaller(lowest, rank);
    }
    verdict->status = ballot.status;
    if (count)
        text_append(verdict->text, sizeof verdict->text, "on rank %u, %.480s",
                    bootstrap_rank_name(bootstrap, lowest), ballot.text);
    return STATUS_OK;
}
