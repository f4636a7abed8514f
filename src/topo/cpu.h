/* What hwloc knows of this machine's processors. */
#ifndef TUTTI_TOPO_CPU_H
#define TUTTI_TOPO_CPU_H

/* The hardware threads that this job may use, however its ranks are pinned. 0 if unknown. */
unsigned cpu_usable_threads(void);

#endif
