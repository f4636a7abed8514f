/* The machine's physical memory and multicast objects. Each is known to all processes by its slot,
 * and lives until every hold, exported descriptor and multicast binding is gone.
 * The caller serialises the calls of one process, except where a function says otherwise. */
#ifndef GPUSIM_MACHINE_PHYSICAL_H
#define GPUSIM_MACHINE_PHYSICAL_H

#include "tests/gpusim/machine/world.h"

enum { PHYSICAL_PAGE = 4096, PHYSICAL_GRANULARITY = 2 << 20, PHYSICAL_DIRT = 0xa5 };

static inline uint64_t whole_pages(uint64_t size)
{
    return (size + PHYSICAL_PAGE - 1) & -PHYSICAL_PAGE;
}

/* Makes what `wanted` describes, held once. Returns its slot, or -1 when there is no room.
 * A part of a file that has a slot already gets that one. */
int physical_create(const struct allocation *wanted);
struct allocation *physical(int slot);

void physical_hold(int slot);
bool physical_hold_if_alive(int slot, uint64_t serial);
void physical_release(int slot);
bool physical_is_shared(int slot); /* with another process or a descriptor */

/* Returns a descriptor that holds the slot, or -1. Importing holds it once more, or returns -1. */
int physical_export(int slot);
int physical_import(int fd);

uint64_t physical_bytes_used(int gpu);

/* Any thread may call this. */
struct gpusim_backing physical_backing(int slot, uint64_t offset);

/* Shows the memory to host code at `address`. */
void physical_map_for_host(int slot, uint64_t address, uint64_t size, bool writable);

/* These return false if the GPU has already joined or the team is full; if the range overlaps a
 * binding; and if nothing was bound exactly so. */
bool group_add(int group, int gpu);
bool group_bind(const struct binding *wanted);
bool group_unbind(int group, int gpu, uint64_t offset, uint64_t size);

/* Gives the copies around `offset`, with `region->base` as an offset into the group. Returns -1, or
 * a member that has bound nothing there. Any thread may call this. */
int group_resolve(int group, uint64_t offset, struct gpusim_region *region);

#endif
