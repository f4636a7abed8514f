#include "transports/mapping.h"

#include <unistd.h>

enum status mapping_blame(const struct mapping *mapping, enum status status,
                          const struct bootstrap *bootstrap, uint32_t owner)
{
    return fail(status, "Rank %u cannot map the memory of rank %u (%s). %s",
                bootstrap_rank_name(bootstrap, bootstrap->rank),
                bootstrap_rank_name(bootstrap, owner), mapping->ops->name, failure_text());
}

static enum status attach_peers(struct mapping *mapping, struct courier *courier, int own,
                                mapping_attach *attach)
{
    uint32_t rank = courier->bootstrap->rank, ranks = courier->bootstrap->ranks;
    for (uint32_t distance = 1; distance < ranks; distance++) {
        uint32_t sender = (rank + ranks - distance) % ranks;
        int descriptor;
        TRY(courier_pass(courier, own, (rank + distance) % ranks, &descriptor));
        enum status status = attach(mapping, descriptor, &mapping->arenas[sender]);
        close(descriptor);
        if (status != STATUS_OK)
            return mapping_blame(mapping, status, courier->bootstrap, sender);
    }
    return STATUS_OK;
}

enum status mapping_trade(struct mapping *mapping, struct courier *courier, int own,
                          mapping_attach *attach)
{
    enum status status = attach_peers(mapping, courier, own, attach);
    close(own);
    return status;
}

enum status mapping_connect(struct mapping *mapping, const struct layout *layout,
                            struct courier *courier)
{
    mapping->bytes = layout_bytes(layout);
    return mapping->ops->connect(mapping, layout_zeroed_bytes(layout), courier);
}

void mapping_disconnect(struct mapping *mapping)
{
    for (uint32_t rank = 0; rank < MAX_DOMAIN_RANKS; rank++) {
        if (mapping->arenas[rank])
            mapping->ops->detach(mapping, mapping->arenas[rank]);
        mapping->arenas[rank] = NULL;
    }
}
