/* What each rank says about itself at init, and what all of them conclude from it. */
#ifndef TUTTI_COMM_AGREEMENT_H
#define TUTTI_COMM_AGREEMENT_H

#include "algorithms/plan.h"
#include "src/base/nic.h"
#include "src/base/settings.h"
#include "src/comm/rungs.h"
#include "src/topo/confidential.h"
#include "src/topo/nvml.h"

enum { UUID_BYTES = 16 };

struct profile {
    struct settings settings;
    bool on_gpu;
    bool multicast, nvlink, c2c;
    enum confidential confidential;
    rungs rungs;              /* that it has, less those that agreement rules out or that failed */
    uint32_t generation;      /* the GPU's major compute capability */
    uint32_t resident_teams;  /* that can run at the same time */
    uint8_t uuid[UUID_BYTES]; /* the GPU's */
    char bus_id[BUS_ID_BYTES];
    uint32_t machine;     /* the lowest rank on it */
    struct clique clique; /* if it has the fabric's rung, for which only several machines look */
    uint32_t sharers;     /* ranks on its GPU, which agreement works out */
};

enum setting algorithm_setting(enum collective collective);

/* Every rank reaches the same model, but for its own domain's layout, or the same error.
 * `model->multicast` says whether to try. leaders[r] becomes the lowest rank of rank r's domain.
 * The model's cluster must be freed either way. */
enum status agree(struct profile *profiles, uint32_t ranks, uint32_t rank, uint32_t *leaders,
                  struct model *model);

/* What keeps a rank from multicast, after agreement, or NULL. */
const char *multicast_obstacle(const struct profile *profile);

bool all_allow_windows(const struct profile *profiles, uint32_t ranks);

#endif
