/* Memory as a NIC reaches it. */
#include "tests/gpusim/nic.h"
#include "tests/gpusim/tests/harness.h"

#include <sched.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define DMA_BUF CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD
#define RACES .settings.engine.races = true

enum { PAGE = 4096 };

static CUmemGenericAllocationHandle rdma_granule(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                      .allocFlags.gpuDirectRDMACapable = 1};
    CUmemGenericAllocationHandle handle;
    OK(cuMemCreate(&handle, GRANULE, &properties, 0));
    return handle;
}

static struct gpusim_nic_memory registered(uint64_t address)
{
    struct gpusim_nic_memory memory;
    CHECK(gpusim_nic_register(address, sizeof(uint32_t), &memory));
    return memory;
}

static uint32_t nic_read(struct gpusim_nic_memory memory)
{
    uint32_t word;
    gpusim_nic_read(&memory, 0, &word, sizeof word);
    return word;
}

SCENARIO(nic, it_reaches_memory_of_every_kind)
{
    uint32_t ordinary = 0;
    volatile uint32_t *pinned = new_host_word();
    CUdeviceptr word = new_word();
    uint64_t addresses[] = {(uint64_t)&ordinary, (uint64_t)pinned, word};
    for (uint32_t kind = GPUSIM_NIC_ORDINARY; kind <= GPUSIM_NIC_GPU; kind++) {
        struct gpusim_nic_memory memory = registered(addresses[kind]);
        gpusim_nic_write(&memory, 0, &(uint32_t){kind + 1}, sizeof kind);
        CHECK(memory.kind == kind && !memory.needs_flush && nic_read(memory) == kind + 1);
    }
    CHECK(ordinary == 1 && *pinned == 2 && read_word(word) == 3);
    CHECK(world()->records[0].nic_bytes_in == 8 && world()->records[0].nic_bytes_out == 8);
}

SCENARIO(nic, two_paths_need_a_flush, .machine = "nvl72")
{
    CHECK(registered(new_word()).needs_flush && !registered((uint64_t)new_host_word()).needs_flush);
}

SCENARIO(nic, a_dmabuf_spans_adjacent_mappings)
{
    CUdeviceptr address;
    struct gpusim_nic_memory memory;
    int descriptor;
    OK(cuMemAddressReserve(&address, 2 * GRANULE, 0, 0, 0));
    for (int i = 1; i >= 0; i--) {
        OK(cuMemMap(address + i * GRANULE, GRANULE, 0, rdma_granule(), 0));
        grant(address + i * GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    OK(cuMemGetHandleForAddressRange(&descriptor, address + PAGE, GRANULE, DMA_BUF, 0));
    CHECK(!gpusim_nic_register_dmabuf(descriptor, PAGE, GRANULE, &memory));
    CHECK(!gpusim_nic_register_dmabuf(STDERR_FILENO, 0, 1, &memory));
    CHECK(gpusim_nic_register_dmabuf(descriptor, GRANULE - PAGE - 4, 8, &memory));
    close(descriptor);
    gpusim_nic_write(&memory, 0, (uint32_t[]){1, 2}, 8);
    CHECK(read_word(address + GRANULE - 4) == 1 && read_word(address + GRANULE) == 2);
}

static CUresult export_range(CUdeviceptr address, size_t size)
{
    return cuMemGetHandleForAddressRange(&(int){0}, address, size, DMA_BUF, 0);
}

STOPS(nic, a_dmabuf_of_part_of_a_page, "requires address % PHYSICAL_PAGE == 0")
{
    export_range(map_granule(rdma_granule()), PAGE / 2);
}

STOPS(nic, a_dmabuf_with_a_hole, "not wholly mapped")
{
    export_range(map_granule(rdma_granule()), GRANULE + PAGE);
}

SCENARIO(nic, virtual_memory_must_ask_for_rdma)
{
    CUdeviceptr address = map_granule(new_granule(0));
    GIVES(CUDA_ERROR_INVALID_VALUE, export_range(address, PAGE));
    GIVES(CUDA_ERROR_INVALID_VALUE, export_range((CUdeviceptr)new_host_word(), PAGE));
    CHECK(!gpusim_nic_register(address, PAGE, &(struct gpusim_nic_memory){0}));
}

SCENARIO(nic, gpudirect_can_be_absent, .no_gpudirect = true)
{
    CUdeviceptr word = new_word();
    GIVES(CUDA_ERROR_NOT_SUPPORTED, export_range(word, PAGE));
    CHECK(!gpusim_nic_register(word, 1, &(struct gpusim_nic_memory){0}));
    registered((uint64_t)new_host_word());
}

STOPS(nic, freed_memory, "is in memory from cuMemAlloc that was freed")
{
    struct gpusim_nic_memory memory = registered(new_word());
    OK(cuMemFree(memory.address));
    CHECK(!gpusim_nic_register(memory.address, 1, &(struct gpusim_nic_memory){0}));
    nic_read(memory);
}

STOPS(nic, other_memory_at_the_same_address, "has been mapped anew")
{
    struct gpusim_nic_memory memory = registered(map_granule(rdma_granule()));
    OK(cuMemUnmap(memory.address, GRANULE));
    OK(cuMemMap(memory.address, GRANULE, 0, rdma_granule(), 0));
    nic_read(memory);
}

STOPS(nic, beyond_the_range, "writes 4 bytes at offset 1 of the 4 registered")
{
    struct gpusim_nic_memory memory = registered(map_granule(rdma_granule()));
    gpusim_nic_write(&memory, 1, "abcd", 4);
}

/* Leaves a weak write in the word, of which the host has not been told. */
static volatile uint32_t *word_from_a_kernel(void)
{
    volatile uint32_t *word = new_host_word();
    launch(kernel("add"), NULL, (CUdeviceptr)word, 1);
    while (*word == 0)
        sched_yield();
    return word;
}

SCENARIO(nic, waiting_for_a_kernel_orders_it, RACES)
{
    struct gpusim_nic_memory memory = registered((uint64_t)word_from_a_kernel());
    gpusim_nic_peek(&memory, 0, &(char){0}, 1);
    OK(cuCtxSynchronize());
    CHECK(nic_read(memory) == 1);
}

STOPS(nic, a_read_races_with_a_kernel, "then:  a weak read by a NIC", RACES)
{
    nic_read(registered((uint64_t)word_from_a_kernel()));
}

static int socket_with_a_byte(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send(ends[1], "", 1, 0) == 1);
    return ends[0];
}

STOPS(nic, sending_pinned_memory_reads_it, "then:  a weak read by a NIC", RACES)
{
    struct iovec parts[] = {{"header", 6}, {(void *)word_from_a_kernel(), 4}};
    sendmsg(socket_with_a_byte(), &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
}

STOPS(nic, receiving_into_pinned_memory_writes_it, "then:  a weak write by a NIC", RACES)
{
    recv(socket_with_a_byte(), (void *)word_from_a_kernel(), 4, 0);
}

SCENARIO(nic, a_kernel_sleeps_while_transfers_go_on, .settings.deadlock_seconds = 0.3)
{
    struct gpusim_nic_memory memory = registered(new_word());
    volatile uint32_t *answer = new_host_word();
    launch(kernel("await"), NULL, (CUdeviceptr)answer, 1);
    clock_t before = clock();
    for (int i = 0; i < 500; i++) {
        nic_read(memory);
        usleep(2000);
    }
    CHECK(clock() - before < CLOCKS_PER_SEC / 2);
    *answer = 1;
    OK(cuCtxSynchronize());
}
