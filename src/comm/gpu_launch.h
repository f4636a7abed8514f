/* Putting a communicator's kernels on streams. The context must be current in each call. */
#ifndef TUTTI_COMM_GPU_LAUNCH_H
#define TUTTI_COMM_GPU_LAUNCH_H

#include "algorithms/schedule.h"
#include "kernels/cuda/module.h"
#include "src/comm/gateway.h"
#include "src/cuda/graphs.h"

enum { OPEN_CAPTURES = 8 };

struct launcher {
    struct module *module;

    /* Launches share the arena, so each waits for the one before, whatever its stream. */
    CUevent latest;
    bool orders_replays; /* or else the program does */

    /* The same within each of the most recent captures. */
    struct capture {
        cuuint64_t id;
        CUevent latest;
    } captures[OPEN_CAPTURES];
    uint32_t captures_seen;
    struct graphs *graphs;

    CUevent arrival; /* of a group's other streams */
};

/* Closing undoes as much of opening as was done. */
enum status launcher_open(struct launcher *launcher, CUcontext context, bool orders_replays);
void launcher_close(struct launcher *launcher);

/* The launches wait for the streams of all calls, and all of those wait for the launches. */
enum status launcher_run(struct launcher *launcher, struct schedule *schedule, union batch *batch,
                         struct gateway *gateway, const struct call *calls, size_t count);

/* For a launch that is no batch. Between these two, it takes its turn among the others. */
struct turn {
    CUevent done;
    bool captured;
};
enum status launcher_begin_turn(struct launcher *launcher, CUstream stream, struct turn *turn);
enum status launcher_end_turn(const struct launcher *launcher, CUstream stream, struct turn turn);

struct launcher *launcher_of(const struct comm *comm);

#endif
