/* What each rank says about itself at init, and what all of them conclude from it. */
#ifndef TUTTI_COMM_AGREEMENT_H
#define TUTTI_COMM_AGREEMENT_H

#include "algorithms/plan.h"
#include "src/base/nic.h"
#include "src/base/settings.h"
#include "src/topo/nvml.h"

enum { DEFAULT_LANES = 32, UUID_BYTES = 16 };

struct profile {
    struct settings settings;
    bool on_gpu;
    bool multicast;
    uint32_t generation;      /* the GPU's major compute capability */
    uint32_t resident_teams;  /* that can run at the same time */
    uint8_t uuid[UUID_BYTES]; /* the GPU's */
    char bus_id[BUS_ID_BYTES];
    uint32_t machine; /* the lowest rank on it */
    bool in_clique;   /* and able to share memory with it; asked only of several machines */
    struct clique clique;
    uint32_t sharers; /* ranks on its GPU, which agreement works out */
};

/* Every rank reaches the same model, but for its own domain's layout, or the same error.
 * `model->multicast` says whether to try. leaders[r] becomes the lowest rank of rank r's domain.
 * The model's cluster must be freed either way. */
enum status agree(struct profile *profiles, uint32_t ranks, uint32_t rank, uint32_t *leaders,
                  struct model *model);

#endif
