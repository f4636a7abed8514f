/* Streams, events and graphs all become one graph of operations. An operation starts when those
 * before it have ended, on a thread of its own, so a spinning kernel holds up only its dependents.
 */
#ifndef GPUSIM_DRIVER_OPERATION_H
#define GPUSIM_DRIVER_OPERATION_H

#include "tests/gpusim/driver/context.h"

/* What an operation does: the first member of a larger struct, which never changes once made. */
struct work {
    int references;
    const char *name;
    CUgraphNodeType type;
    void (*run)(const struct work *work, struct operation *operation); /* without the lock */
    void (*dispose)(struct work *work);                                /* may be NULL */
};

void *work_create(size_t size, const char *name, CUgraphNodeType type,
                  void (*run)(const struct work *, struct operation *));
struct work *work_retain(struct work *work); /* both take NULL */
void work_release(struct work *work);

/* Calls a host function, one at a time in each process. */
struct work *work_call(CUhostFn function, void *argument);

enum operation_state { WAITING, RUNNING, ENDED };

struct operation {
    int references;
    uint64_t serial;
    struct context *context; /* may be NULL */
    struct work *work;       /* NULL for a mere point in the order */
    enum operation_state state;
    int obstacles;
    struct list dependents;
    struct hardware_queue *queue;
    struct operation *next_in_queue;
    bool held_in_queue;
    struct engine_clock *clock;
    double end_time;
    char stalled_at[512];
    struct operation *older, *newer; /* among those that have not ended */
};

/* Takes over the caller's reference to `work`, and gives the caller one to the operation. */
struct operation *operation_create(struct context *context, struct work *work);
void operation_after(struct operation *operation, struct operation *earlier); /* may be NULL */

/* It cannot start until everything put in that queue before it has started. */
void operation_join_queue(struct operation *operation, struct hardware_queue *queue);

/* Says that the operation's place in the order is complete. */
void operation_submit(struct operation *operation);

/* Lets go what --late-start holds back. */
void operation_start_held(void);
const struct list *operations_held(void);

void operation_release(struct operation *operation); /* takes NULL */
void operation_assign(struct operation **variable, struct operation *operation);

struct operation *operation_oldest(void);
uint64_t operation_last_serial(void);
struct operation *operation_of_thread(void); /* the one it runs, or NULL; needs no lock */

void start_thread(void *(*body)(void *));
double seconds_now(void);

#endif
