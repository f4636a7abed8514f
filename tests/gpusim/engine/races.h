/* Shadow memory, and the check of an access against those before it. */
#ifndef GPUSIM_ENGINE_RACES_H
#define GPUSIM_ENGINE_RACES_H

#include "tests/gpusim/engine/actor.h"

enum { CELL_BYTES = 16, WORD_BYTES = 4, STAMPS = 3 };

/* A past access, packed so that one instruction reads or writes it. */
typedef uint64_t stamp_t __attribute__((vector_size(16)));

/* The shadow of 16 aligned bytes. */
struct cell {
    volatile stamp_t stamps[STAMPS];
    _Atomic uint32_t signals[CELL_BYTES / WORD_BYTES];
};

_Static_assert(sizeof(struct cell) == (size_t)CELL_BYTES * GPUSIM_SHADOW_SCALE, "shadow scale");

/* `base` is the address of the backing's first byte. */
INLINE struct cell *cell_of(const struct gpusim_backing *backing, uint64_t base, uint64_t address)
{
    uint64_t offset = address / CELL_BYTES * CELL_BYTES - base;
    return (struct cell *)((uintptr_t)backing->shadow + offset * GPUSIM_SHADOW_SCALE);
}

INLINE _Atomic uint32_t *signal_word(const struct gpusim_backing *backing, uint64_t base,
                                     uint64_t address)
{
    return &cell_of(backing, base, address)->signals[address % CELL_BYTES / WORD_BYTES];
}

/* A cached read is not coherent: it sees only what was written before its kernel began. */
enum touch_kind { TOUCH_READ, TOUCH_CACHED_READ, TOUCH_WRITE, TOUCH_UPDATE };

/* An access by some lanes of one warp, which have all learned the same. */
struct touch {
    struct actor *actor;
    const struct knowledge *learned;
    struct event event;
    uint32_t site; /* a text in the ledger */
    enum touch_kind kind;
    bool multicast;
    bool shared; /* for reports only */
    enum scope scope;
    unsigned size;
    unsigned element_size;
    const struct gpusim_backing *backing;
    uint64_t base;
};

/* These end the run on a race, and otherwise note the access. */
void races_check_lanes(const struct touch *touch, lanes_t lanes, const uint64_t *addresses);
/* For lane 0 of a touch whose size is CELL_BYTES. */
void races_check_range(const struct touch *touch, uint64_t address, uint64_t size);

#endif
