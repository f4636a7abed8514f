/* The cost model's constants for each kind of machine. */
#ifndef TUTTI_ALGORITHMS_SPEEDS_H
#define TUTTI_ALGORITHMS_SPEEDS_H

/* Times are in microseconds, rates in bytes per microsecond. */
struct speeds {
    double launch; /* of a kernel that follows another; the same for every plan, so in none */
    double hop;
    double fence;
    double link;           /* one rank's stores to its peers */
    double multicast_link; /* the same, for traffic that the switch sums or spreads */
    double crowding;       /* what each rank beyond a board's 8 adds to a byte's time on a link */
    double team;           /* what one team copies */
    double line_cost;      /* a team's effort per byte of lines, relative to a bulk copy */
    double term_cost;      /* likewise per byte of a term that it reduces; a GPU hides that */
    double network_hop;    /* from one team to another, through both proxies */
};

/* The factor on a link's time in a domain of so many ranks. */
static inline double crowding_of(const struct speeds *speeds, double ranks)
{
    return ranks > 8 ? 1 + speeds->crowding * (ranks - 8) : 1;
}

extern const struct speeds speeds_ampere, speeds_hopper, speeds_blackwell, speeds_host;
extern const struct speeds speeds_pcie, speeds_through_host; /* for GPUs without NVLink */

#endif
