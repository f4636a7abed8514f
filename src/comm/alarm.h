/* The host's side of src/base/alarm.h. */
#ifndef TUTTI_COMM_ALARM_H
#define TUTTI_COMM_ALARM_H

#include "src/comm/comm.h"

/* Both break the communicator if a kernel has raised its alarm. The first is for one who holds
 * `in_use`. The second never blocks, and leaves the alarm to whoever holds that. */
void alarm_heed(struct comm *comm);
void alarm_poll(struct comm *comm);

#endif
