/* For a build without UCX's headers. */
#include "transports/network/transport.h"

static enum status list_none(struct nic nics[MAX_NICS], uint32_t *count)
{
    (void)nics;
    *count = 0;
    return fail(STATUS_USAGE, "Tutti was built without UCX. Install version 1.13 or later (Debian "
                              "and Ubuntu: libucx-dev) and build again, or unset NCCL_NET.");
}

const struct transport transport_ucx = {.name = "UCX", .list = list_none};
