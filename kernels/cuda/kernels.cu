/* One kernel per algorithm, for all types and operations, and one that runs any batch. Block i is
 * the team of lane i. */
#include "kernels/cuda/brief.cuh"
#include "kernels/cuda/bulk.cuh"
#include "kernels/cuda/counted.cuh"
#include "kernels/cuda/flags.cuh"
#include "kernels/cuda/norm.cuh"
#include "kernels/cuda/queues.cuh"
#include "kernels/cuda/setup.cuh"

#include "algorithms/batch.h"

template <size_t BYTES> struct Parameters {
    struct batch_head head;
    char rest[BYTES - sizeof(struct batch_head)];
};

constexpr int most_threads(enum algorithm algorithm)
{
    bool uses_flags = algorithm == REDUCE_ONESHOT_FLAG || algorithm == REDUCE_TWOSHOT_FLAG ||
                      algorithm == COPY_DIRECT_FLAG;
    return uses_flags ? MOST_FLAG_THREADS : BULK_THREADS;
}

#define KERNEL(name, threads, bytes)                         \
    extern "C" __global__ void __launch_bounds__(threads, 1) \
        tutti_##name(const __grid_constant__ Parameters<bytes> batch)

#define KERNEL_OF(constant, algorithm)                                                             \
    KERNEL(algorithm, most_threads(constant), SHORT_BATCH_BYTES)                                   \
    {                                                                                              \
        await_earlier_kernels();                                                                   \
        struct team team = {&batch.head.domain, &batch.head.first, blockIdx.x, blockIdx.x, false}; \
        if (can_have_stamp(constant) && (constant) != REDUCE_MULTICAST)                            \
            stamp_push(team.domain, team.lane);                                                    \
        algorithm(&team);                                                                          \
        if (can_have_norm(constant) && team.work->norm_offset)                                     \
            run_norm(&team);                                                                       \
        if (can_have_stamp(constant))                                                              \
            stamp_check(&team);                                                                    \
        if ((constant) >= COLLECTIVE_ACROSS)                                                       \
            lane_end_launch(team.domain, team.lane);                                               \
    }

/* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): shared memory ends with its block */
FOR_EACH_ALGORITHM(KERNEL_OF)

KERNEL(exchange_brief, MOST_BRIEF_THREADS, SHORT_BATCH_BYTES)
{
    await_earlier_kernels();
    struct team team = {&batch.head.domain, &batch.head.first, blockIdx.x, blockIdx.x, false};
    exchange_brief(&team);
}

KERNEL(batch, BULK_THREADS, BATCH_BYTES)
{
    await_earlier_kernels();
    run_batch(&batch.head, blockIdx.x);
}

extern "C" __global__ void tutti_setup(const __grid_constant__ struct setup_copy copy)
{
    await_earlier_kernels();
    run_setup_copy(&copy);
}
