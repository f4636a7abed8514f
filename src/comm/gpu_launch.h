/* Putting a communicator's kernels on streams. */
#ifndef TUTTI_COMM_GPU_LAUNCH_H
#define TUTTI_COMM_GPU_LAUNCH_H

#include "algorithms/schedule.h"
#include "kernels/cuda/module.h"
#include "src/comm/gateway.h"
#include "src/cuda/context.h"
#include "src/cuda/graphs.h"

enum { OPEN_CAPTURES = 8 };

struct launcher {
    const struct context *context;
    bool early; /* as in a venue */

    /* Launches share the arena, so each waits for the one before, whatever its stream. */
    CUevent latest;
    bool orders_replays; /* or else the program does */

    /* The stream of the latest launch outside a capture. The driver reuses a handle even while
     * the old stream's work goes on, so only its id tells that it is the same. */
    struct habit {
        CUstream stream;
        unsigned long long id;
        bool is_proved;
    } habit;

    /* As `latest`, within each of the most recent captures. */
    struct capture {
        cuuint64_t id;
        CUevent latest;
    } captures[OPEN_CAPTURES];
    uint32_t captures_seen;
    struct graphs *graphs;

    struct space *windows; /* or NULL */
    CUevent arrival;       /* of a group's other streams */
};

/* With the context current. Closing undoes as much of opening as was done. */
enum status launcher_open(struct launcher *launcher, const struct context *context,
                          bool orders_replays, bool early);
void launcher_close(struct launcher *launcher);

/* The launches wait for the streams of all calls, and all of those wait for the launches. */
enum status launcher_run(struct launcher *launcher, struct schedule *schedule, union batch *batch,
                         struct gateway *gateway, const struct call *calls, size_t count);

/* For a launch that is no batch. Between these two, it takes its turn among the others. The
 * context need not be current meanwhile. */
struct turn {
    struct venue venue;
    bool captured;
    CUevent done;
    struct visit visit;
};
enum status launcher_begin_turn(struct launcher *launcher, CUstream stream, struct turn *turn);
enum status launcher_end_turn(struct launcher *launcher, struct turn *turn);

struct launcher *launcher_of(const struct comm *comm);

#endif
