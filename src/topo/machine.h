/* The machine as hwloc finds it and a topology file corrects it. */
#ifndef TUTTI_TOPO_MACHINE_H
#define TUTTI_TOPO_MACHINE_H

#include "src/topo/survey.h"

enum { MAX_MACHINE_GPUS = 128 };

struct machine {
    const struct survey *system;
    struct survey file;
};

/* The way from a GPU to a NIC. */
struct route {
    uint32_t distance; /* DISTANCE_* */
    uint32_t length;   /* orders the routes of one distance */
};

enum status machine_open(struct machine *machine);
void machine_close(struct machine *machine);

/* Every GPU that either survey or NVML knows, in the order of their addresses. */
uint32_t machine_gpus(const struct machine *machine, pci_address gpus[MAX_MACHINE_GPUS]);

/* NULL if neither survey knows it. */
const struct pci_device *machine_device(const struct machine *machine, pci_address address);

struct route machine_route(const struct machine *machine, pci_address gpu, pci_address nic);

#endif
