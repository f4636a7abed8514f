/* Turns the addresses of a memory instruction into host memory, and stops on an illegal one. */
#ifndef GPUSIM_ENGINE_ACCESS_H
#define GPUSIM_ENGINE_ACCESS_H

#include "tests/gpusim/engine/warp.h"
#include "tests/gpusim/gpusim.h"

enum { MAX_ACCESS_BYTES = 16 };

struct region {
    uint64_t base;
    uint64_t size;
    enum space space; /* never SPACE_GENERIC or SPACE_CONST */
    bool writable;
    bool multicast;
    int copy_count;
    const struct gpusim_backing *copies;
    struct region *next;
};

enum shape { SHAPE_SCATTERED, SHAPE_UNIFORM, SHAPE_DENSE };

/* An instruction's access, taken in parts: the lanes that fall in one copy of one region. */
struct access {
    struct warp *warp;
    const struct instr *in;
    unsigned size;
    bool writes;
    enum shape shape;
    lanes_t remaining;

    lanes_t lanes;
    const struct region *region;
    int copy;
    const struct gpusim_backing *backing;
    uintptr_t to_host;  /* added to an address */
    size_t lane_stride; /* for local memory, where the same address differs by lane */

    struct region window;
    struct gpusim_backing window_backing;
    _Alignas(64) uint64_t addresses[LANES];
};

/* Values for all lanes, each lane's after the one before. */
struct lane_bytes {
    _Alignas(64) uint8_t bytes[LANES * MAX_ACCESS_BYTES];
};

void access_begin(struct access *access, struct warp *warp, const struct instr *in, lanes_t lanes,
                  bool writes);
/* Moves to the next part, and returns false after the last. */
bool access_next(struct access *access);

INLINE uint8_t *access_host(const struct access *access, unsigned lane)
{
    return (uint8_t *)(access->addresses[lane] + access->to_host + lane * access->lane_stride);
}

INLINE bool access_is_remote(const struct access *access)
{
    return access->region->multicast || access->backing->gpu != access->warp->launch->request.gpu;
}

/* Copy the current part from or to memory. */
void access_read(const struct access *access, uint8_t *bytes);
void access_write(const struct access *access, const uint8_t *bytes);
/* Tells the scheduler what a strong load has seen. Idle lanes' bytes must be zero. */
void access_note_poll(const struct access *access, lanes_t lanes, const uint8_t *bytes);

/* The first half of a store or an atomic with .release. */
void release_before_store(struct warp *warp, const struct instr *in, lanes_t lanes);

/* Checks a read at a generic address, outside the memory model. */
const uint8_t *access_peek(struct warp *warp, const struct instr *in, unsigned lane,
                           uint64_t address, unsigned size);

/* Forgets the regions that the launch has looked up, if mappings have changed. */
void regions_refresh(struct launch *launch);

#endif
