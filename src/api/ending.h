/* Stopping the work of a communicator. */
#ifndef TUTTI_API_ENDING_H
#define TUTTI_API_ENDING_H

#include "src/api/handle.h"

/* Makes the work give up at once, and adds the chore of waiting until it has. */
enum status handle_revoke(ncclComm_t handle);

#endif
