/* What an ncclWindow_t points to, in device memory. Programs inline NCCL's functions that read it,
 * so this layout is NCCL's: rank r's copy is at first + (r * stride_4g << 32). */
#ifndef TUTTI_KERNELS_CUDA_WINDOWS_DESCRIPTOR_H
#define TUTTI_KERNELS_CUDA_WINDOWS_DESCRIPTOR_H

#include "src/base/portable.h"

struct descriptor {
    void *on_host;
    char *first;
    int32_t place, rank;
    uint32_t stride_4g;
    uint32_t offset_4k; /* from the start of the multicast range */

    /* NCCL has its windows for kernel-initiated networking here. Ours are zero. */
    uint64_t unused[12];
};

/* One on its way there. */
struct description {
    struct descriptor *to;
    struct descriptor descriptor;
};

#endif
