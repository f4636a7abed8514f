/* What the library would decide on a cluster that is only described. */
#ifndef TUTTI_CLI_FORECAST_H
#define TUTTI_CLI_FORECAST_H

#include "src/comm/agreement.h"

/* Rank 0's model, where every rank is like `sample` and each domain but the last has `domain` of
 * them. Its cluster must be freed either way. */
enum status forecast_model(const struct profile *sample, uint32_t ranks, uint32_t domain,
                           struct model *model);

struct forecast {
    const char *algorithm;
    const char *schedule; /* between domains, or NULL */
    uint32_t lanes;
    double link_bytes; /* on the busiest link, or with several domains the busiest NIC */
    double microseconds;
};

/* MESSAGE_SEND stands for a send to the next rank, grouped with a receive from the one before. */
enum status forecast_call(const struct model *model, const struct call *call,
                          struct forecast *forecast);

#endif
