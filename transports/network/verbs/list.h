/* The verbs ports that may carry data. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_LIST_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_LIST_H

#include "src/base/nic.h"
#include "src/base/status.h"

enum status verbs_list(struct nic nics[MAX_NICS], uint32_t *count);

#endif
