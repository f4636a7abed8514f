/* Stands in when the build has no libibverbs headers. With no NIC listed, nothing else is called.
 */
#include "transports/network/transport.h"
#include "transports/network/verbs/list.h"

static enum status list_none(struct nic nics[MAX_NICS], uint32_t *count)
{
    (void)nics;
    (void)count;
    return fail(STATUS_SYSTEM, "Tutti was built without verbs. Install the headers of rdma-core "
                               "(Debian and Ubuntu: libibverbs-dev) and configure it again.");
}

void verbs_list_faults(char text[FAILURE_BYTES])
{
    *text = '\0';
}

const struct transport transport_verbs = {.name = "IB", .list = list_none};
