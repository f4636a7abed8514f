/* The process's address space as GPUs see it. Device addresses are inaccessible host addresses, so
 * host code that follows one crashes, as it would on a real machine. */
#ifndef GPUSIM_DRIVER_ADDRESS_H
#define GPUSIM_DRIVER_ADDRESS_H

#include "tests/gpusim/driver/object.h"

enum mapping_kind {
    MAPPING_DEVICE,     /* cuMemAlloc */
    MAPPING_POOL,       /* cuMemAllocAsync */
    MAPPING_GLOBALS,    /* a module's variables */
    MAPPING_PINNED,     /* cuMemHostAlloc */
    MAPPING_REGISTERED, /* cuMemHostRegister */
    MAPPING_IPC,        /* cuIpcOpenMemHandle */
    MAPPING_VIRTUAL,    /* cuMemMap */
};

struct mapping {
    struct object object;
    enum mapping_kind kind;
    const char *origin; /* the call that made it */
    uint64_t base;
    uint64_t size;
    int slot;
    uint64_t offset;                 /* of `base` within the slot */
    uint64_t age;                    /* higher for later mappings */
    uint8_t access[GPUSIM_MAX_GPUS]; /* CUmemAccess_flags */
    uint8_t host_access;
    int opens;            /* of an IPC mapping */
    void *virtual_handle; /* that cuMemMap was given */
};

extern const struct object_type mapping_type;

/* Takes over a hold on `slot`. Only registered and virtual mappings bring their own `base`.
 * object_destroy() removes a mapping. */
struct mapping *mapping_create(enum mapping_kind kind, struct context *context, int slot,
                               uint64_t base, uint64_t size);

/* Also makes the memory, for the context's GPU or for the host. Returns NULL if there is no room.
 */
struct mapping *mapping_allocate(enum mapping_kind kind, struct context *context, uint64_t size);

void mapping_grant(struct mapping *mapping, int gpu, CUmemAccess_flags access);
struct mapping *mapping_overlapping(uint64_t address, uint64_t size); /* or NULL */
struct mapping *mapping_at(uint64_t address);

/* Whether it shows GPU memory that a NIC of this host can reach. */
bool mapping_allows_rdma(const struct mapping *mapping);

/* Under Confidential Computing, pinned memory is managed memory in disguise. */
bool mapping_is_managed(const struct mapping *mapping);

/* Finds a mapping by the address that its call returned, or refuses. */
CUresult mapping_find(uint64_t base, enum mapping_kind kind, struct mapping **mapping);

struct reservation {
    struct object object;
    uint64_t base;
    uint64_t size;
};

struct reservation *reservation_create(uint64_t size, uint64_t alignment); /* or NULL */
struct reservation *reservation_at(uint64_t address);

/* Whether the driver gave this address out, even if nothing is mapped there any more. */
bool address_is_known(uint64_t address);

/* Lets `gpu` reach what cuMemAlloc made on `owner`. Returns whether that changed anything. */
bool address_set_peer(int gpu, int owner, bool enabled);
bool address_has_peer(int gpu, int owner);
void address_forget_peers(int gpu);

/* These three need no lock. The last is like gpusim_resolve(), for mappings up to that age. */
uint64_t mapping_age(void);
bool address_was_given(uint64_t address); /* like address_is_known() */
const char *address_resolve_for_nic(uint64_t address, uint64_t age, struct gpusim_region *region);

#endif
