/* What each rank says about itself at init, and what all of them conclude from it. */
#ifndef TUTTI_COMM_AGREEMENT_H
#define TUTTI_COMM_AGREEMENT_H

#include "algorithms/plan.h"
#include "src/base/settings.h"

enum { DEFAULT_LANES = 32, UUID_BYTES = 16 };

struct profile {
    struct settings settings;
    bool on_gpu;
    bool multicast;
    uint32_t generation;      /* the GPU's major compute capability */
    uint32_t resident_teams;  /* that can run at the same time */
    uint8_t uuid[UUID_BYTES]; /* the GPU's */
};

/* Every rank reaches the same model, or the same error. `model->multicast` says whether to try. */
enum status agree(const struct profile *profiles, uint32_t ranks, struct model *model);

#endif
