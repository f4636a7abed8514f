/* Where devices sit in a machine's PCI tree, whoever described it. */
#ifndef TUTTI_TOPO_PCI_H
#define TUTTI_TOPO_PCI_H

#include "src/base/status.h"

#include <stdbool.h>
#include <stdint.h>

enum { NVIDIA_VENDOR = 0x10de, DISPLAY_CLASS = 0x03, MAX_SWITCH_LEVELS = 16, NO_NODE = -1 };

/* Ordered as bus ids are, which is how nvidia-smi numbers GPUs. */
typedef uint64_t pci_address;
#define NO_PCI_ADDRESS UINT64_MAX

struct pci_device {
    pci_address address;
    bool is_gpu;
    int node;             /* the NUMA node of the processors above it, or NO_NODE */
    uint32_t host_bridge; /* this and the switches are labels that hold within one tree */
    uint32_t levels;
    uint32_t switches[MAX_SWITCH_LEVELS]; /* from the top down */
};

struct pci_tree {
    struct pci_device *devices;
    uint32_t count;
};

static inline pci_address pci_address_of(uint32_t domain, uint8_t bus, uint8_t slot,
                                         uint8_t function)
{
    return (pci_address)domain << 24 | bus << 16 | slot << 8 | function;
}

/* The ports of an adapter are either one function, or several in one slot. */
static inline bool pci_same_card(pci_address a, pci_address b)
{
    return a != NO_PCI_ADDRESS && a >> 8 == b >> 8;
}

/* Takes [domain:]bus:slot.function, and gives NO_PCI_ADDRESS for anything else. */
pci_address pci_parse(const char *bus_id);

enum status pci_add(struct pci_tree *tree, const struct pci_device *device);

/* Files often list one function for a whole card, so another function will do. NULL if none. */
const struct pci_device *pci_find(const struct pci_tree *tree, pci_address address);

#endif
