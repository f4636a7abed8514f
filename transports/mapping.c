#include "transports/mapping.h"

#include <unistd.h>

static void share_close(const struct share *share)
{
    if (share->descriptor >= 0)
        close(share->descriptor);
}

static enum status attach(struct mapping *mapping, const struct bootstrap *bootstrap,
                          uint32_t owner, struct share *share)
{
    enum status status = mapping->ops->attach(mapping, owner, share);
    if (status != STATUS_OK)
        return fail(status, "The memory of rank %u cannot be mapped. %s",
                    bootstrap_rank_name(bootstrap, owner), failure_text());
    return STATUS_OK;
}

/* A rank that has failed goes on passing descriptors, so that all stay in step for the vote. */
static enum status attach_peers(struct mapping *mapping, struct courier *courier,
                                const struct share *own, struct failure *refusal)
{
    struct bootstrap *bootstrap = courier->bootstrap;
    uint32_t rank = bootstrap->rank, ranks = bootstrap->ranks;
    struct share shares[MAX_DOMAIN_RANKS];
    struct failure first = {0};
    TRY(bootstrap_allgather(bootstrap, own, shares, sizeof *own));
    for (uint32_t distance = 1; distance < ranks; distance++) {
        uint32_t owner = (rank + ranks - distance) % ranks;
        struct share *share = &shares[owner];
        share->descriptor = -1;
        if (own->descriptor >= 0)
            TRY(courier_pass(courier, own->descriptor, (rank + distance) % ranks,
                             &share->descriptor));
        if (first.status == STATUS_OK)
            failure_keep_first(&first, attach(mapping, bootstrap, owner, share));
        share_close(share);
    }
    return bootstrap_vote(bootstrap, failure_restore(&first), refusal);
}

enum status mapping_connect(struct mapping *mapping, const struct layout *layout,
                            struct courier *courier, struct failure *refusal)
{
    return mapping_connect_bytes(mapping, layout_bytes(layout), layout_zeroed_bytes(layout),
                                 courier, refusal);
}

enum status mapping_connect_bytes(struct mapping *mapping, size_t bytes, size_t zeroed,
                                  struct courier *courier, struct failure *refusal)
{
    struct bootstrap *bootstrap = courier->bootstrap;
    struct share own = {.descriptor = -1};
    mapping->rank = bootstrap->rank;
    mapping->family = digest_of(&bootstrap->token, sizeof bootstrap->token);
    mapping->bytes = round_up(bytes, VECTOR_BYTES);
    enum status status =
        bootstrap_vote(bootstrap, mapping->ops->create(mapping, zeroed, &own), refusal);
    if (status == STATUS_OK && refusal->status == STATUS_OK)
        status = attach_peers(mapping, courier, &own, refusal);
    share_close(&own);
    return status;
}

/* Its own arena comes last, since giving that up may wait a moment for peers to do the same. */
void mapping_disconnect(struct mapping *mapping)
{
    for (uint32_t distance = 1; distance <= MAX_DOMAIN_RANKS; distance++) {
        uint32_t owner = (mapping->rank + distance) % MAX_DOMAIN_RANKS;
        if (mapping->arenas[owner])
            mapping->ops->detach(mapping, owner);
        mapping->arenas[owner] = NULL;
    }
    mapping->bytes = 0;
}
