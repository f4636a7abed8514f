/* Which of the machine's hosts a process is on. */
#ifndef GPUSIM_MACHINE_HOST_H
#define GPUSIM_MACHINE_HOST_H

#define HOST_VARIABLE "GPUSIM_HOST"

/* What the variable says now. It needs no machine, so any program's sockets may ask. */
int host_named(void);

/* The same, but it stops the run if the machine has no such host. */
int host_checked(void);

#endif
