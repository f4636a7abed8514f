/* GPUDirect RDMA and dma-buf. Only the entry point of the driver takes its lock. */
#include "tests/gpusim/driver/nic.h"

#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/engine/engine.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define DMABUF_NAME "gpusim dma-buf"

/* The contents of the file that stands for a dma-buf. */
struct dmabuf {
    char name[sizeof DMABUF_NAME];
    pid_t owner;
    struct gpusim_nic_memory memory;
};

/* Pinning takes whole pages, so the range may reach to the end of an allocation's last one. */
static bool register_mapped(uint64_t address, uint64_t bytes, struct gpusim_nic_memory *memory)
{
    const struct model *model = &world()->model;
    struct gpusim_region region;
    uint64_t age = mapping_age();
    if (address + bytes < address || address_resolve_for_nic(address, age, &region))
        return false;
    int gpu = region.copies[0].gpu;
    for (uint64_t at = address; at < address + bytes; at = whole_pages(region.base + region.size))
        if (address_resolve_for_nic(at, age, &region) || region.copies[0].gpu != gpu)
            return false;
    *memory = (struct gpusim_nic_memory){
        .kind = gpu == GPUSIM_HOST ? GPUSIM_NIC_PINNED : GPUSIM_NIC_GPU,
        .address = address,
        .bytes = bytes,
        .needs_flush = gpu != GPUSIM_HOST && (model->write_ordering == ORDERING_NONE || model->c2c),
        .age = age,
    };
    return true;
}

bool gpusim_nic_register(uint64_t address, uint64_t bytes, struct gpusim_nic_memory *memory)
{
    if (process_record() && register_mapped(address, bytes, memory))
        return true;
    if (process_record() && address_was_given(address))
        return false;
    *memory = (struct gpusim_nic_memory){GPUSIM_NIC_ORDINARY, .address = address, .bytes = bytes};
    return true;
}

static bool lies_within(const struct gpusim_nic_memory *memory, uint64_t offset, uint64_t bytes)
{
    return offset <= memory->bytes && bytes <= memory->bytes - offset;
}

bool gpusim_nic_register_dmabuf(int descriptor, uint64_t offset, uint64_t bytes,
                                struct gpusim_nic_memory *memory)
{
    struct dmabuf dmabuf;
    if (pread(descriptor, &dmabuf, sizeof dmabuf, 0) != sizeof dmabuf ||
        memcmp(dmabuf.name, DMABUF_NAME, sizeof dmabuf.name) != 0 ||
        !lies_within(&dmabuf.memory, offset, bytes))
        return false;
    if (dmabuf.owner != getpid())
        gpusim_fatal("registering another process's dma-buf is not simulated");
    *memory = dmabuf.memory;
    memory->address += offset;
    memory->bytes = bytes;
    return true;
}

static void note(const struct gpusim_region *region, uint64_t address, size_t bytes, bool writes)
{
    struct process_record *process = process_record();
    *(writes ? &process->nic_bytes_in : &process->nic_bytes_out) += bytes;
    world()->progress++;
    engine_nic_accesses(region, address, bytes, writes);
}

void nic_note(uint64_t address, size_t bytes, bool writes)
{
    struct gpusim_region region;
    if (process_record() && !address_resolve_for_nic(address, UINT64_MAX, &region))
        note(&region, address, MIN(bytes, region.base + region.size - address), writes);
}

enum transfer { READ, WRITE, PEEK };

/* Returns where the first bytes are kept, and cuts `*bytes` down to those that lie together. */
static void *reach(const struct gpusim_nic_memory *memory, uint64_t offset, size_t *bytes,
                   enum transfer transfer)
{
    const char *verb = transfer == WRITE ? "writes" : "reads";
    uint64_t address = memory->address + offset;
    if (!lies_within(memory, offset, *bytes))
        gpusim_fatal("a NIC %s %zu bytes at offset %" PRIu64 " of the %" PRIu64 " registered", verb,
                     *bytes, offset, memory->bytes);
    if (memory->kind == GPUSIM_NIC_ORDINARY)
        return (void *)address;

    struct gpusim_region region;
    const char *problem = address_resolve_for_nic(address, memory->age, &region);
    if (problem)
        gpusim_fatal("a NIC %s %#" PRIx64 ", which %s", verb, address, problem);
    *bytes = MIN(*bytes, region.base + region.size - address);
    if (transfer != PEEK)
        note(&region, address, *bytes, transfer == WRITE);
    return region.copies[0].data + (address - region.base);
}

static void move(const struct gpusim_nic_memory *memory, uint64_t offset, char *buffer,
                 size_t bytes, enum transfer transfer)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        part = bytes - done;
        void *data = reach(memory, offset + done, &part, transfer);
        if (transfer == WRITE)
            memcpy(data, buffer + done, part);
        else
            memcpy(buffer + done, data, part);
    }
}

void gpusim_nic_read(const struct gpusim_nic_memory *memory, uint64_t offset, void *to,
                     size_t bytes)
{
    move(memory, offset, to, bytes, READ);
}

void gpusim_nic_write(const struct gpusim_nic_memory *memory, uint64_t offset, const void *from,
                      size_t bytes)
{
    move(memory, offset, (char *)from, bytes, WRITE);
}

void gpusim_nic_peek(const struct gpusim_nic_memory *memory, uint64_t offset, void *to,
                     size_t bytes)
{
    move(memory, offset, to, bytes, PEEK);
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size,
                                       CUmemRangeHandleType type, unsigned long long flags)
{
    ENTER();
    REQUIRE(handle && address && size > 0 && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
    REQUIRE(flags <= CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
    if (!world()->model.dmabuf || (flags && !world()->model.c2c))
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(address % PHYSICAL_PAGE == 0 && size % PHYSICAL_PAGE == 0);

    struct dmabuf dmabuf = {DMABUF_NAME, .owner = getpid()};
    const struct mapping *mapping = mapping_at(address);
    /* A library cannot know how its caller's memory was made, except by trying. */
    if (!mapping || !mapping_allows_rdma(mapping))
        return CUDA_ERROR_INVALID_VALUE;
    if (!register_mapped(address, size, &dmabuf.memory))
        return REFUSE(CUDA_ERROR_INVALID_VALUE,
                      "the range is not wholly mapped to like memory of one GPU");

    int descriptor = memfd_create(DMABUF_NAME, 0);
    if (descriptor < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (write(descriptor, &dmabuf, sizeof dmabuf) != sizeof dmabuf)
        call_stop("cannot write to a file in memory: %m");
    *(int *)handle = descriptor;
    return CUDA_SUCCESS;
}
