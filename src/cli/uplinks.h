/* The part of `tutti info` that finds each GPU's way to other nodes. It opens each NIC and
 * registers a pool with it, as init does, but connects to nothing. */
#ifndef TUTTI_CLI_UPLINKS_H
#define TUTTI_CLI_UPLINKS_H

#include "src/cli/node.h"

void uplinks_inspect(struct node *node);

#endif
