#include "algorithms/speeds.h"

/* Fitted to published figures, as docs/tool.md describes, but for `team`, which is an estimate. */
#define NVSWITCH .hop = 1.12, .fence = 1.96, .crowding = 0.004, .line_cost = 1, .network_hop = 8.3
const struct speeds speeds_hopper = {NVSWITCH, .launch = 4.2, .link = 370e3,
                                     .multicast_link = 308e3, .team = 45e3};
const struct speeds speeds_blackwell = {NVSWITCH, .launch = 3.1, .link = 695e3,
                                        .multicast_link = 543e3, .team = 55e3};

/* The rest are estimates. */
const struct speeds speeds_ampere = {.launch = 4.2,
                                     .hop = 1.8,
                                     .fence = 2.0,
                                     .link = 235e3,
                                     .multicast_link = 235e3,
                                     .team = 30e3,
                                     .line_cost = 1,
                                     .network_hop = 8};
/* For 16 lanes of PCIe 4. Through host memory every byte crosses twice, and a team's own
 * arena is as far away as any. */
const struct speeds speeds_pcie = {.launch = 4.2,
                                   .hop = 2.5,
                                   .fence = 3.0,
                                   .link = 22e3,
                                   .multicast_link = 22e3,
                                   .team = 15e3,
                                   .line_cost = 1,
                                   .network_hop = 8};
const struct speeds speeds_through_host = {.launch = 4.2,
                                           .hop = 4.0,
                                           .fence = 3.0,
                                           .link = 10e3,
                                           .multicast_link = 10e3,
                                           .team = 5e3,
                                           .line_cost = 1,
                                           .network_hop = 8};
const struct speeds speeds_host = {.hop = 0.1,
                                   .fence = 0.04,
                                   .link = 20e3,
                                   .multicast_link = 20e3,
                                   .team = 20e3,
                                   .line_cost = 4,
                                   .term_cost = 0.15,
                                   .network_hop = 8};
