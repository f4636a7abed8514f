#include "transports/mapping.h"

#include <unistd.h>

static enum status attach_peers(struct mapping *mapping, struct courier *courier, int own)
{
    uint32_t rank = courier->bootstrap->rank, ranks = courier->bootstrap->ranks;
    for (uint32_t distance = 1; distance < ranks; distance++) {
        uint32_t sender = (rank + ranks - distance) % ranks;
        int descriptor;
        TRY(courier_pass(courier, own, (rank + distance) % ranks, &descriptor));
        enum status status = mapping->ops->attach(mapping, descriptor, &mapping->arenas[sender]);
        close(descriptor);
        if (status != STATUS_OK)
            return fail(status, "Rank %u cannot map the memory of rank %u (%s). %s", rank, sender,
                        mapping->ops->name, failure_text());
    }
    return STATUS_OK;
}

enum status mapping_connect(struct mapping *mapping, const struct layout *layout,
                            struct courier *courier)
{
    int descriptor;
    mapping->bytes = layout_bytes(layout);
    TRY(mapping->ops->create(mapping, layout_zeroed_bytes(layout),
                             &mapping->arenas[courier->bootstrap->rank], &descriptor));
    enum status status = attach_peers(mapping, courier, descriptor);
    close(descriptor);
    return status;
}

void mapping_disconnect(struct mapping *mapping)
{
    for (uint32_t rank = 0; rank < MAX_DOMAIN_RANKS; rank++) {
        if (mapping->arenas[rank])
            mapping->ops->detach(mapping, mapping->arenas[rank]);
        mapping->arenas[rank] = NULL;
    }
}
