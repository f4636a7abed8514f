#include "tests/gpusim/driver/address.h"

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

enum { GUARD_BYTES = 64 << 10, GRAVE_COUNT = 1024 };

/* Freed addresses stay inaccessible for a while, so that a late use is named. */
struct grave {
    uint64_t base, size;
    const char *origin;
};

/* Kernels look addresses up without the driver's lock, so changes take this one as well. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *mappings;
static _Atomic uint64_t latest_age;
static struct list reservations;
static struct grave graves[GRAVE_COUNT];
static size_t next_grave;
static bool peers[GPUSIM_MAX_GPUS][GPUSIM_MAX_GPUS];

static void begin_change(void)
{
    pthread_mutex_lock(&lock);
}

static void end_change(void)
{
    world()->mapping_epoch++;
    pthread_mutex_unlock(&lock);
}

static void *map_nothing(uint64_t base, uint64_t size)
{
    return mmap((void *)base, size, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (base ? MAP_FIXED : 0), -1, 0);
}

/* Leaves a guard on both sides. Returns 0 on failure. */
static uint64_t take_addresses(uint64_t size, uint64_t alignment)
{
    uint64_t span = whole_pages(size) + 2 * GUARD_BYTES;
    char *start = size >> 56 || alignment >> 56 ? MAP_FAILED : map_nothing(0, span + alignment);
    if (start == MAP_FAILED)
        return 0;
    uint64_t lead = -((uint64_t)start + GUARD_BYTES) & (alignment - 1);
    munmap(start, lead);
    munmap(start + lead + span, alignment - lead);
    return (uint64_t)start + lead + GUARD_BYTES;
}

static void bury(uint64_t base, uint64_t size, const char *origin)
{
    struct grave *grave = &graves[next_grave++ % GRAVE_COUNT];
    if (grave->base)
        munmap((void *)(grave->base - GUARD_BYTES), whole_pages(grave->size) + 2 * GUARD_BYTES);
    *grave = (struct grave){base, size, origin};
}

static const struct grave *grave_at(uint64_t address)
{
    for (const struct grave *grave = graves; grave < graves + GRAVE_COUNT; grave++)
        if (address - grave->base < grave->size)
            return grave;
    return NULL;
}

/* Ranges that overlap compare as equal. */
static int compare(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return (a->base >= b->base + b->size) - (b->base >= a->base + a->size);
}

static void dispose_mapping(void *object)
{
    struct mapping *mapping = object;
    begin_change();
    tdelete(mapping, &mappings, compare);
    if (mapping->host_access)
        map_nothing(mapping->base, mapping->size);
    if (mapping->kind != MAPPING_VIRTUAL && mapping->kind != MAPPING_REGISTERED)
        bury(mapping->base, mapping->size, mapping->origin);
    if (mapping->kind == MAPPING_DEVICE)
        physical(mapping->slot)->withdrawn = true;
    end_change();
    physical_release(mapping->slot);
}

const struct object_type mapping_type = {"mapping", sizeof(struct mapping), dispose_mapping};

struct mapping *mapping_create(enum mapping_kind kind, struct context *context, int slot,
                               uint64_t base, uint64_t size)
{
    struct mapping *mapping = kind == MAPPING_GLOBALS ? object_create_part(&mapping_type, NULL)
                                                      : object_create(&mapping_type, context, size);
    mapping->kind = kind;
    mapping->origin = kind == MAPPING_GLOBALS ? "a module's variables" : call_name();
    mapping->base = base ? base : take_addresses(size, PHYSICAL_PAGE);
    mapping->size = size;
    mapping->slot = slot;
    mapping->age = ++latest_age;
    bool is_host = kind == MAPPING_PINNED || kind == MAPPING_REGISTERED;
    for (int gpu = 0; gpu < gpusim_gpu_count(); gpu++)
        if (is_host || (context && context->gpu == gpu))
            mapping->access[gpu] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;

    begin_change();
    if (!mapping->base || !tsearch(mapping, &mappings, compare))
        gpusim_fatal("out of host memory or addresses");
    end_change();
    if (kind == MAPPING_PINNED)
        mapping_grant(mapping, GPUSIM_HOST, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return mapping;
}

struct mapping *mapping_allocate(enum mapping_kind kind, struct context *context, uint64_t size)
{
    int gpu = kind == MAPPING_PINNED ? GPUSIM_HOST : context->gpu;
    int slot = physical_create(&(struct allocation){.gpu = gpu, .size = size});
    return slot < 0 ? NULL : mapping_create(kind, context, slot, 0, size);
}

void mapping_grant(struct mapping *mapping, int gpu, CUmemAccess_flags access)
{
    begin_change();
    *(gpu == GPUSIM_HOST ? &mapping->host_access : &mapping->access[gpu]) = access;
    end_change();
    if (gpu == GPUSIM_HOST && access)
        physical_map_for_host(mapping->slot, mapping->base, mapping->size,
                              access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    else if (gpu == GPUSIM_HOST)
        map_nothing(mapping->base, mapping->size);
}

struct mapping *mapping_overlapping(uint64_t address, uint64_t size)
{
    if (address + size < address)
        return NULL;
    struct mapping key = {.base = address, .size = size};
    struct mapping **found = tfind(&key, &mappings, compare);
    return found ? *found : NULL;
}

struct mapping *mapping_at(uint64_t address)
{
    return mapping_overlapping(address, 1);
}

uint64_t mapping_age(void)
{
    return latest_age;
}

bool mapping_allows_rdma(const struct mapping *mapping)
{
    const struct allocation *memory = physical(mapping->slot);
    bool capable =
        mapping->kind == MAPPING_DEVICE || (memory->rdma_capable && memory->gpu != GPUSIM_HOST);
    return capable && world()->model.gpudirect && memory->host == process_host();
}

bool mapping_is_managed(const struct mapping *mapping)
{
    return mapping->kind == MAPPING_PINNED && world()->model.confidential;
}

static void dispose_reservation(void *object)
{
    struct reservation *reservation = object;
    begin_change();
    list_remove(&reservations, reservation);
    bury(reservation->base, reservation->size, "cuMemAddressReserve");
    end_change();
}

struct reservation *reservation_create(uint64_t size, uint64_t alignment)
{
    static const struct object_type type = {"reservation", sizeof(struct reservation),
                                            dispose_reservation};
    uint64_t base = take_addresses(size, alignment);
    if (!base)
        return NULL;
    struct reservation *reservation = object_create(&type, NULL, size);
    reservation->base = base;
    reservation->size = size;
    begin_change();
    list_append(&reservations, reservation);
    end_change();
    return reservation;
}

struct reservation *reservation_at(uint64_t address)
{
    LIST_FOR_EACH (struct reservation *, reservation, &reservations)
        if (address - reservation->base < reservation->size)
            return reservation;
    return NULL;
}

/* Returns the mapping whose guard holds the address, or NULL. */
static const struct mapping *mapping_beside(uint64_t address)
{
    const struct mapping *mapping = mapping_overlapping(address - GUARD_BYTES, 2 * GUARD_BYTES);
    return mapping && mapping->kind != MAPPING_REGISTERED ? mapping : NULL;
}

bool address_is_known(uint64_t address)
{
    return mapping_at(address) || reservation_at(address) || mapping_beside(address) ||
           grave_at(address);
}

bool address_was_given(uint64_t address)
{
    pthread_mutex_lock(&lock);
    bool known = address_is_known(address);
    pthread_mutex_unlock(&lock);
    return known;
}

bool address_set_peer(int gpu, int owner, bool enabled)
{
    begin_change();
    bool changed = peers[gpu][owner] != enabled;
    peers[gpu][owner] = enabled;
    end_change();
    return changed;
}

bool address_has_peer(int gpu, int owner)
{
    return peers[gpu][owner];
}

void address_forget_peers(int gpu)
{
    for (int other = 0; other < gpusim_gpu_count(); other++) {
        address_set_peer(gpu, other, false);
        address_set_peer(other, gpu, false);
    }
}

__attribute__((format(printf, 1, 2))) static const char *problem(const char *format, ...)
{
    static _Thread_local char text[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static const char *explain_unmapped(uint64_t address)
{
    const struct grave *grave = grave_at(address);
    if (grave)
        return problem("is in memory from %s that was freed", grave->origin);
    const struct mapping *near = mapping_beside(address);
    if (reservation_at(address) && !near)
        return "is reserved, but nothing is mapped there";
    if (!near)
        return "is neither device memory nor pinned host memory";
    bool before = address < near->base;
    return problem("is out of bounds, %" PRIu64 " bytes %s the %" PRIu64 " bytes from %s",
                   before ? near->base - address : address - near->base - near->size,
                   before ? "before" : "past", near->size, near->origin);
}

CUresult mapping_find(uint64_t base, enum mapping_kind kind, struct mapping **mapping)
{
    *mapping = mapping_at(base);
    if (!*mapping)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "%#" PRIx64 " %s", base, explain_unmapped(base));
    if ((*mapping)->base != base || (*mapping)->kind != kind)
        return REFUSE(CUDA_ERROR_INVALID_VALUE,
                      "%#" PRIx64 " is byte %" PRIu64 " of memory from %s", base,
                      base - (*mapping)->base, (*mapping)->origin);
    return CUDA_SUCCESS;
}

static const char *resolve_multicast(const struct mapping *mapping, uint64_t address,
                                     struct gpusim_region *region)
{
    int unbound = group_resolve(mapping->slot, address - mapping->base, region);
    if (unbound >= 0)
        return problem("is a multicast address to which GPU %d has bound no memory", unbound);
    if (region->size > mapping->size - region->base)
        region->size = mapping->size - region->base;
    region->base += mapping->base;
    return NULL;
}

static void resolve_unicast(const struct mapping *mapping, struct gpusim_region *region)
{
    region->base = mapping->base;
    region->size = mapping->size;
    region->copy_count = 1;
    region->copies[0] = physical_backing(mapping->slot, mapping->offset);
    /* Registered memory stays where it is; its slot only provides a shadow. */
    if (mapping->kind == MAPPING_REGISTERED)
        region->copies[0].data = (uint8_t *)mapping->base;
}

static const char *resolve(int gpu, uint64_t address, struct gpusim_region *region)
{
    const struct mapping *mapping = mapping_at(address);
    if (!mapping)
        return explain_unmapped(address);
    const struct allocation *memory = physical(mapping->slot);
    if (memory->withdrawn)
        return "is in IPC memory that its owner has freed";
    bool by_peer = mapping->kind == MAPPING_DEVICE && peers[gpu][memory->gpu];
    if (!mapping->access[gpu] && !by_peer)
        return problem("is in memory from %s to which GPU %d was not granted access",
                       mapping->origin, gpu);

    region->writable = by_peer || mapping->access[gpu] == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    region->multicast = memory->multicast;
    if (memory->multicast)
        return resolve_multicast(mapping, address, region);
    resolve_unicast(mapping, region);
    return NULL;
}

static void describe_path(int gpu, struct gpusim_backing *copy)
{
    const struct model *model = &world()->model;
    copy->drops_writes = copy->gpu != gpu && copy->gpu != GPUSIM_HOST && model->deaf[copy->gpu];
    copy->lacks_atomics = !model_has_atomics(model, gpu, copy->gpu);
}

const char *gpusim_resolve(int gpu, uint64_t address, struct gpusim_region *region)
{
    pthread_mutex_lock(&lock);
    const char *outcome = resolve(gpu, address, region);
    pthread_mutex_unlock(&lock);
    for (int i = 0; !outcome && i < region->copy_count; i++)
        describe_path(gpu, &region->copies[i]);
    return outcome;
}

static const char *resolve_for_nic(uint64_t address, uint64_t age, struct gpusim_region *region)
{
    const struct mapping *mapping = mapping_at(address);
    if (!mapping)
        return explain_unmapped(address);
    if (mapping->age > age)
        return "has been mapped anew since it was registered";
    if (!mapping->host_access && mapping->kind != MAPPING_REGISTERED &&
        !mapping_allows_rdma(mapping))
        return problem("is in memory from %s without GPUDirect RDMA", mapping->origin);
    resolve_unicast(mapping, region);
    return NULL;
}

const char *address_resolve_for_nic(uint64_t address, uint64_t age, struct gpusim_region *region)
{
    pthread_mutex_lock(&lock);
    const char *outcome = resolve_for_nic(address, age, region);
    pthread_mutex_unlock(&lock);
    return outcome;
}
