/* Protection domains and registered memory: the host's, the simulator's or a toy GPU's. */
#include "tests/verbs/double/double.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#undef ibv_reg_mr

enum { MAX_TOY_GPUS = 1024 };

uint64_t hidden_count;

static LIST_HEAD(, memory) registered;
static size_t locked_bytes;
static struct toy_gpu toy_gpus[MAX_TOY_GPUS];
static unsigned toy_gpu_count;

/* All NULL without the simulator. */
static struct {
    __typeof__(gpusim_nic_register) *by_address;
    __typeof__(gpusim_nic_register_dmabuf) *by_dmabuf;
    __typeof__(gpusim_nic_read) *read;
    __typeof__(gpusim_nic_write) *write;
    __typeof__(gpusim_nic_peek) *peek;
} simulator;

__attribute__((constructor)) static void find_simulator(void)
{
    simulator.by_address = dlsym(RTLD_DEFAULT, "gpusim_nic_register");
    simulator.by_dmabuf = dlsym(RTLD_DEFAULT, "gpusim_nic_register_dmabuf");
    simulator.read = dlsym(RTLD_DEFAULT, "gpusim_nic_read");
    simulator.write = dlsym(RTLD_DEFAULT, "gpusim_nic_write");
    simulator.peek = dlsym(RTLD_DEFAULT, "gpusim_nic_peek");
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    LOCKED;
    if (call_fails(__func__))
        return NULL;
    struct domain *domain = object_new(sizeof *domain);
    domain->base.context = context;
    ((struct context *)context)->children++;
    return &domain->base;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    LOCKED;
    REQUIRE(((struct domain *)pd)->children == 0, "a protection domain is freed while in use");
    ((struct context *)pd->context)->children--;
    object_free(pd);
    return 0;
}

void memory_add_gpu(const struct toy_gpu *gpu)
{
    REQUIRE(toy_gpu_count < MAX_TOY_GPUS, "too many toy GPUs");
    toy_gpus[toy_gpu_count++] = *gpu;
}

static bool resolve_toy(const struct toy_gpu *gpu, uint64_t offset, struct memory *memory)
{
    memory->view = gpu->view + offset;
    memory->range.kind = GPUSIM_NIC_GPU;
    memory->range.needs_flush = gpu->needs_flush;
    return offset + memory->base.length <= gpu->bytes;
}

static bool resolve_address(char *address, struct memory *memory)
{
    for (const struct toy_gpu *gpu = toy_gpus; gpu < toy_gpus + toy_gpu_count; gpu++)
        if (address >= gpu->address && address < gpu->address + gpu->bytes)
            return resolve_toy(gpu, address - gpu->address, memory);
    if (simulator.by_address)
        return simulator.by_address((uintptr_t)address, memory->base.length, &memory->range);
    memory->view = address;
    size_t in_page = (uintptr_t)address % sysconf(_SC_PAGESIZE);
    return msync(address - in_page, in_page + memory->base.length, MS_ASYNC) == 0;
}

static bool resolve_dmabuf(int descriptor, uint64_t offset, struct memory *memory)
{
    for (const struct toy_gpu *gpu = toy_gpus; gpu < toy_gpus + toy_gpu_count; gpu++)
        if (gpu->dmabuf == descriptor)
            return resolve_toy(gpu, offset, memory);
    return simulator.by_dmabuf &&
           simulator.by_dmabuf(descriptor, offset, memory->base.length, &memory->range);
}

static const struct description *description_of(const struct ibv_pd *pd)
{
    return &((struct device *)pd->context->device)->is;
}

static struct ibv_mr *refused(int error)
{
    errno = error;
    return NULL;
}

static struct ibv_mr *enrol(struct ibv_pd *pd, const struct memory *resolved)
{
    static uint32_t keys;
    REQUIRE(resolved->base.length > 0, "no bytes are registered");
    REQUIRE(resolved->access & IBV_ACCESS_LOCAL_WRITE ||
                !(resolved->access & IBV_ACCESS_REMOTE_WRITE),
            "remote write access needs local write access");
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    size_t pinned = resolved->range.kind == GPUSIM_NIC_GPU ? 0 : resolved->base.length;
    if (description_of(pd)->counts_locked && locked_bytes + pinned > limit.rlim_cur)
        return refused(ENOMEM);

    struct memory *memory = object_new(sizeof *memory);
    *memory = *resolved;
    memory->base.context = pd->context;
    memory->base.pd = pd;
    memory->base.lkey = ++keys;
    memory->base.rkey = ++keys;
    memory->locked = pinned;
    locked_bytes += pinned;
    STAILQ_INIT(&memory->hidden);
    LIST_INSERT_HEAD(&registered, memory, next);
    ((struct domain *)pd)->children++;
    return &memory->base;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t bytes, uint64_t iova,
                                unsigned access)
{
    LOCKED;
    if (call_fails("ibv_reg_mr"))
        return NULL;
    struct memory memory = {{.addr = address, .length = bytes}, .start = iova, .access = access};
    if (!resolve_address(address, &memory) ||
        (memory.range.kind == GPUSIM_NIC_GPU && description_of(pd)->no_peermem))
        return refused(EFAULT);
    return enrol(pd, &memory);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t bytes, int access)
{
    REQUIRE(!(access & IBV_ACCESS_OPTIONAL_RANGE), "ibv_reg_mr takes no optional flags");
    return ibv_reg_mr_iova2(pd, address, bytes, (uintptr_t)address, access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t bytes, uint64_t iova,
                                 int descriptor, int access)
{
    LOCKED;
    if (call_fails(__func__))
        return NULL;
    if (description_of(pd)->no_dmabuf)
        return refused(EOPNOTSUPP);
    if ((iova - offset) % sysconf(_SC_PAGESIZE) != 0)
        return refused(EINVAL);
    struct memory memory = {{.length = bytes}, .start = iova, .access = access};
    return resolve_dmabuf(descriptor, offset, &memory) ? enrol(pd, &memory) : refused(EBADF);
}

void packets_free(struct packets *packets)
{
    for (struct packet *packet; (packet = STAILQ_FIRST(packets)); free(packet))
        STAILQ_REMOVE_HEAD(packets, next);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    LOCKED;
    struct memory *memory = (struct memory *)mr;
    packets_free(&memory->hidden);
    locked_bytes -= memory->locked;
    ((struct domain *)mr->pd)->children--;
    LIST_REMOVE(memory, next);
    object_free(memory);
    return 0;
}

struct memory *memory_find(const struct ibv_pd *domain, uint32_t key, uint64_t address,
                           uint64_t bytes, unsigned access)
{
    bool remote = access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    struct memory *memory;
    LIST_FOREACH (memory, &registered, next) {
        uint64_t offset = address - memory->start, length = memory->base.length;
        if ((remote ? memory->base.rkey : memory->base.lkey) == key && memory->base.pd == domain &&
            (memory->access & access) == access && offset <= length && bytes <= length - offset)
            return memory;
    }
    return NULL;
}

void memory_read(const struct memory *memory, uint64_t address, void *to, size_t bytes)
{
    if (memory->view)
        memcpy(to, memory->view + (address - memory->start), bytes);
    else
        simulator.read(&memory->range, address - memory->start, to, bytes);
}

static void reveal(struct memory *memory, struct packet *packet)
{
    uint64_t offset = packet->header.address - memory->start;
    if (memory->view)
        memcpy(memory->view + offset, packet->data, packet->header.bytes);
    else
        simulator.write(&memory->range, offset, packet->data, packet->header.bytes);
    free(packet);
}

void memory_write(struct memory *memory, struct packet *packet)
{
    if (!memory->range.needs_flush) {
        reveal(memory, packet);
        return;
    }
    packet->age = hidden_count++;
    STAILQ_INSERT_TAIL(&memory->hidden, packet, next);
}

void memory_flush(struct memory *memory, uint64_t address, uint64_t hidden_before)
{
    struct packet *packet;
    while ((packet = STAILQ_FIRST(&memory->hidden)) && packet->age < hidden_before) {
        STAILQ_REMOVE_HEAD(&memory->hidden, next);
        reveal(memory, packet);
    }
    char unused;
    if (!memory->view)
        simulator.peek(&memory->range, address - memory->start, &unused, 1);
}
