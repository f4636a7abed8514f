/* The verbs ports that may carry data. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_LIST_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_LIST_H

#include "src/base/nic.h"
#include "src/base/status.h"

enum status verbs_list(struct nic nics[MAX_NICS], uint32_t *count);

/* The ports that are left out for being down or failing, in words. Empty if there are none. */
void verbs_list_faults(char text[FAILURE_BYTES]);

#endif
