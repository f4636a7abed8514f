/* What a GPU's kernels need within their domain: the arenas, multicast and the abort word. The
 * context must be current in each call. */
#ifndef TUTTI_COMM_GPU_DOMAIN_H
#define TUTTI_COMM_GPU_DOMAIN_H

#include "kernels/cuda/module.h"
#include "src/comm/executor.h"
#include "transports/multicast.h"

struct gpu_domain {
    struct multicast multicast;

    /* The abort word, and then room for the copies of init. Freeing would wait for the program's
     * kernels, so that room is kept. */
    struct reservation pinned;
};

/* Closing undoes as much of opening and connecting as was done. */
enum status gpu_domain_open(struct gpu_domain *own, struct comm *comm);
void gpu_domain_close(struct gpu_domain *own, struct comm *comm);

/* As the executor's. */
enum status gpu_domain_connect(struct gpu_domain *own, struct comm *comm, struct courier *courier,
                               const struct profile *profiles, struct fall *fall);
void gpu_domain_disconnect(struct gpu_domain *own, struct comm *comm);

#endif
