#include "tests/gpusim/machine/physical.h"

#include "tests/gpusim/machine/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static unsigned holds[WORLD_MAX_ALLOCATIONS];
static bool made_here[WORLD_MAX_ALLOCATIONS];
static uint64_t bytes_made_here[GPUSIM_MAX_GPUS];

struct allocation *physical(int slot)
{
    return &world()->allocations[slot];
}

static uint64_t footprint(const struct allocation *allocation)
{
    return allocation->multicast ? 0 : whole_pages(allocation->size);
}

static void erase(uint64_t offset, uint64_t size)
{
    if (size > 0 && fallocate(world_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                              (off_t)offset, (off_t)size) != 0)
        gpusim_fatal("cannot give memory back: %s", strerror(errno));
}

static void reclaim_if_unused(int slot);

static void remove_binding(struct binding *binding)
{
    binding->used = false;
    world()->mapping_epoch++;
    physical(binding->memory)->bindings--;
    reclaim_if_unused(binding->memory);
}

static void reclaim_if_unused(int slot)
{
    struct allocation *allocation = physical(slot);
    if (!allocation->serial || allocation->bindings > 0 || claim_exists(world_file(), slot))
        return;
    for (int i = 0; allocation->multicast && i < world()->binding_limit; i++)
        if (world()->bindings[i].used && world()->bindings[i].group == slot)
            remove_binding(&world()->bindings[i]);
    erase(WORLD_MEMORY_OFFSET + allocation->offset, footprint(allocation));
    erase(WORLD_SHADOW_OFFSET + allocation->offset * GPUSIM_SHADOW_SCALE,
          footprint(allocation) * GPUSIM_SHADOW_SCALE);
    allocation->serial = 0;
}

/* Nobody tells us when an exported descriptor closes or a process dies. */
static void sweep(bool suspect_holders)
{
    for (int slot = 0; slot < world()->allocation_limit; slot++)
        if (!holds[slot] && (suspect_holders || physical(slot)->holders == 0))
            reclaim_if_unused(slot);
}

static uint64_t bytes_used(int gpu)
{
    uint64_t bytes = 0;
    for (int slot = 0; slot < world()->allocation_limit; slot++)
        if (physical(slot)->serial && physical(slot)->gpu == gpu)
            bytes += footprint(physical(slot));
    return bytes;
}

static bool has_room(const struct allocation *wanted)
{
    const struct model *model = &world()->model;
    if (!wanted->multicast)
        return wanted->size <= model->memory_bytes &&
               bytes_used(wanted->gpu) + wanted->size <= model->memory_bytes;
    int groups = 0, domain = model_domain_of(model, process_host());
    for (int slot = 0; slot < world()->allocation_limit; slot++)
        groups += physical(slot)->serial && physical(slot)->multicast &&
                  model_domain_of(model, physical(slot)->host) == domain;
    return groups < model->multicast_groups;
}

/* Moves `offset` up to the first gap of `size` bytes. */
static bool find_gap(uint64_t *offset, uint64_t size)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (int slot = 0; slot < world()->allocation_limit; slot++) {
            const struct allocation *other = physical(slot);
            uint64_t end = other->offset + footprint(other);
            if (other->serial && other->offset < *offset + size && *offset < end) {
                *offset = end;
                moved = true;
            }
        }
    }
    return *offset + size <= WORLD_MEMORY_BYTES;
}

static int place(const struct allocation *wanted)
{
    struct world *shared = world();
    int slot = 0;
    while (slot < shared->allocation_limit && physical(slot)->serial)
        slot++;
    if (slot == WORLD_MAX_ALLOCATIONS || !has_room(wanted))
        return -1;
    uint64_t offset = shared->next_offset;
    if (!find_gap(&offset, footprint(wanted))) {
        offset = 0;
        if (!find_gap(&offset, footprint(wanted)))
            return -1;
    }
    shared->next_offset = offset + footprint(wanted);
    if (slot == shared->allocation_limit)
        shared->allocation_limit++;
    *physical(slot) = *wanted;
    physical(slot)->host = process_host();
    physical(slot)->offset = offset;
    physical(slot)->serial = ++shared->last_serial;
    return slot;
}

static void hold(int slot)
{
    if (holds[slot]++ == 0) {
        claim_take(process_claims(), slot);
        physical(slot)->holders++;
    }
}

static void count_as_made_here(int slot)
{
    int gpu = physical(slot)->gpu;
    made_here[slot] = true;
    bytes_made_here[gpu] += physical(slot)->size;
    if (process_record()->peak_bytes[gpu] < bytes_made_here[gpu])
        process_record()->peak_bytes[gpu] = bytes_made_here[gpu];
}

static int find_file(const struct allocation *wanted)
{
    uint64_t start = wanted->file.offset, end = start + wanted->size;
    for (int slot = 0; wanted->file.inode && slot < world()->allocation_limit; slot++) {
        const struct file_place *file = &physical(slot)->file;
        uint64_t file_end = file->offset + physical(slot)->size;
        if (!physical(slot)->serial || file->inode != wanted->file.inode ||
            file->device != wanted->file.device || end <= file->offset || file_end <= start)
            continue;
        if (start < file->offset || file_end < end)
            gpusim_fatal("registering a mapping of a file that goes beyond an overlapping one, "
                         "which was registered earlier, is not simulated");
        return slot;
    }
    return -1;
}

int physical_create(const struct allocation *wanted)
{
    world_lock();
    sweep(false);
    int slot = find_file(wanted);
    if (slot < 0)
        slot = place(wanted);
    if (slot < 0) {
        sweep(true);
        slot = place(wanted);
    }
    if (slot >= 0)
        hold(slot);
    world_unlock();

    if (slot < 0 || wanted->multicast || wanted->file.inode)
        return slot;
    if (wanted->gpu != GPUSIM_HOST)
        count_as_made_here(slot);
    if (world()->settings.dirty_memory)
        memset(physical_backing(slot, 0).data, PHYSICAL_DIRT, wanted->size);
    return slot;
}

void physical_hold(int slot)
{
    world_lock();
    hold(slot);
    world_unlock();
}

bool physical_hold_if_alive(int slot, uint64_t serial)
{
    if (slot < 0 || slot >= WORLD_MAX_ALLOCATIONS || serial == 0)
        return false;
    world_lock();
    bool alive = physical(slot)->serial == serial && !physical(slot)->withdrawn;
    if (alive)
        hold(slot);
    world_unlock();
    return alive;
}

void physical_release(int slot)
{
    if (--holds[slot] > 0)
        return;
    if (made_here[slot])
        bytes_made_here[physical(slot)->gpu] -= physical(slot)->size;
    made_here[slot] = false;
    world_lock();
    claim_drop(process_claims(), slot);
    physical(slot)->holders--;
    reclaim_if_unused(slot);
    world_unlock();
}

bool physical_is_shared(int slot)
{
    return claim_exists(process_claims(), slot);
}

/* A descriptor's lock and position both travel with it, so the position names the slot. */
int physical_export(int slot)
{
    int fd = world_reopen();
    if (fd >= 0) {
        claim_take(fd, slot);
        lseek(fd, slot + 1, SEEK_SET);
    }
    return fd;
}

int physical_import(int fd)
{
    struct stat given, ours;
    if (fstat(fd, &given) != 0 || fstat(world_file(), &ours) != 0 || given.st_dev != ours.st_dev ||
        given.st_ino != ours.st_ino)
        return -1;
    off_t slot = lseek(fd, 0, SEEK_CUR) - 1;
    if (slot < 0 || slot >= WORLD_MAX_ALLOCATIONS)
        return -1;
    physical_hold((int)slot);
    return (int)slot;
}

uint64_t physical_bytes_used(int gpu)
{
    world_lock();
    sweep(true);
    uint64_t bytes = bytes_used(gpu);
    world_unlock();
    return bytes;
}

struct gpusim_backing physical_backing(int slot, uint64_t offset)
{
    uint64_t address = physical(slot)->offset + offset;
    return (struct gpusim_backing){
        .data = world_memory() + address,
        .shadow = world_shadow() ? world_shadow() + address * GPUSIM_SHADOW_SCALE : NULL,
        .physical = address,
        .gpu = physical(slot)->gpu,
    };
}

void physical_map_for_host(int slot, uint64_t address, uint64_t size, bool writable)
{
    off_t offset = (off_t)(WORLD_MEMORY_OFFSET + physical(slot)->offset);
    if (mmap((void *)address, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED | MAP_FIXED,
             world_file(), offset) == MAP_FAILED)
        gpusim_fatal("cannot map pinned memory: %s", strerror(errno));
}

bool group_add(int group, int gpu)
{
    world_lock();
    struct allocation *object = physical(group);
    bool added = !object->members[gpu] && object->member_count < object->team_size;
    if (added) {
        object->members[gpu] = true;
        object->member_count++;
    }
    world_unlock();
    return added;
}

static struct binding *find_binding(int group, int gpu, uint64_t offset, uint64_t size)
{
    struct world *shared = world();
    for (struct binding *at = shared->bindings; at < shared->bindings + shared->binding_limit; at++)
        if (at->used && at->group == group && at->gpu == gpu && at->group_offset < offset + size &&
            offset < at->group_offset + at->size)
            return at;
    return NULL;
}

bool group_bind(const struct binding *wanted)
{
    struct world *shared = world();
    world_lock();
    bool vacant = !find_binding(wanted->group, wanted->gpu, wanted->group_offset, wanted->size);
    if (vacant) {
        int index = 0;
        while (index < shared->binding_limit && shared->bindings[index].used)
            index++;
        if (index == WORLD_MAX_BINDINGS)
            gpusim_fatal("more than %d multicast bindings", WORLD_MAX_BINDINGS);
        if (index == shared->binding_limit)
            shared->binding_limit++;
        shared->bindings[index] = *wanted;
        shared->bindings[index].used = true;
        physical(wanted->memory)->bindings++;
    }
    world_unlock();
    return vacant;
}

bool group_unbind(int group, int gpu, uint64_t offset, uint64_t size)
{
    world_lock();
    struct binding *binding = find_binding(group, gpu, offset, size);
    bool exact = binding && binding->group_offset == offset && binding->size == size;
    if (exact)
        remove_binding(binding);
    world_unlock();
    return exact;
}

int group_resolve(int group, uint64_t offset, struct gpusim_region *region)
{
    struct binding found[GPUSIM_MAX_GPUS];
    int count = 0, unbound = -1;
    uint64_t start = 0, end = UINT64_MAX;
    world_lock();
    for (int gpu = 0; gpu < gpusim_gpu_count(); gpu++) {
        const struct binding *binding = find_binding(group, gpu, offset, 1);
        if (binding) {
            found[count++] = *binding;
            if (start < binding->group_offset)
                start = binding->group_offset;
            if (end > binding->group_offset + binding->size)
                end = binding->group_offset + binding->size;
        } else if (physical(group)->members[gpu]) {
            unbound = gpu;
        }
    }
    world_unlock();

    region->base = start;
    region->size = end - start;
    region->copy_count = count;
    for (int i = 0; i < count; i++)
        region->copies[i] = physical_backing(found[i].memory, found[i].memory_offset + start -
                                                                  found[i].group_offset);
    return unbound;
}
