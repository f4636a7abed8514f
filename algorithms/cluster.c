#include "algorithms/cluster.h"

#include <stdlib.h>

enum status cluster_make(const uint32_t *leaders, uint32_t ranks, struct cluster *cluster)
{
    struct seat *seats = calloc(ranks, sizeof *seats);
    uint32_t *roster = calloc(2 * ranks + 1, sizeof *roster), domains = 0;
    *cluster = (struct cluster){ranks, .smallest = ranks, .seats = seats, .roster = roster};
    if (!seats || !roster) {
        cluster_free(cluster);
        return fail_out_of_memory();
    }

    uint32_t *sizes = roster + 1;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        uint32_t leader = leaders[rank];
        uint32_t domain = leader == rank ? domains++ : seats[leader].domain;
        seats[rank] = (struct seat){domain, sizes[domain]++};
    }
    for (uint32_t domain = 0; domain < domains; domain++) {
        cluster->smallest = smaller(cluster->smallest, sizes[domain]);
        cluster->largest = larger(cluster->largest, sizes[domain]);
        roster[domain + 1] += roster[domain];
    }
    for (uint32_t rank = 0; rank < ranks; rank++)
        roster[domains + 1 + roster[seats[rank].domain] + seats[rank].place] = rank;
    cluster->domains = domains;
    return STATUS_OK;
}

void cluster_free(struct cluster *cluster)
{
    free(cluster->seats);
    free(cluster->roster);
    *cluster = (struct cluster){0};
}
