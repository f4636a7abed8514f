/* The limit on resident blocks. Processes take turns on a GPU, so each has the whole of it. */
#include "tests/gpusim/driver/residency.h"

#include "tests/gpusim/driver/device.h"

#include <sys/param.h>

/* One multiprocessor, as a number that every count of blocks from 1 to 32 divides. */
#define MULTIPROCESSOR UINT64_C(144403552893600)

static _Atomic uint64_t occupied[GPUSIM_MAX_GPUS];

int residency_blocks(unsigned threads, size_t shared_bytes)
{
    size_t lanes = (threads + WARP_THREADS - 1) / WARP_THREADS * WARP_THREADS;
    size_t by_registers = MULTIPROCESSOR_REGISTERS / THREAD_REGISTERS / lanes;
    size_t by_shared =
        world()->model.shared_bytes_per_multiprocessor / (shared_bytes + RESERVED_SHARED_BYTES);
    return (int)MIN(MULTIPROCESSOR_BLOCKS, MIN(by_registers, by_shared));
}

bool gpusim_take_place(int gpu, unsigned threads, size_t shared_bytes)
{
    uint64_t share = MULTIPROCESSOR / residency_blocks(threads, shared_bytes);
    uint64_t before = occupied[gpu];
    while (before + share <= MULTIPROCESSOR * world()->model.multiprocessors)
        if (atomic_compare_exchange_weak(&occupied[gpu], &before, before + share))
            return true;
    return false;
}

void gpusim_give_place(int gpu, unsigned threads, size_t shared_bytes)
{
    occupied[gpu] -= MULTIPROCESSOR / residency_blocks(threads, shared_bytes);
}
