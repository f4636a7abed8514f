/* Groups. Whatever may wait for a peer is a task: done at once outside a group, and otherwise by
 * the outermost ncclGroupEnd, so that one thread can act for several ranks. */
#ifndef TUTTI_API_GROUP_H
#define TUTTI_API_GROUP_H

#include "src/api/entry.h"

struct task {
    enum { TASK_CONNECT, TASK_RUN, TASK_DRAIN, TASK_DESTROY } kind;
    struct comm *comm;
    ncclComm_t handle;  /* to connect or destroy */
    ncclComm_t *holder; /* the caller's copy, cleared if connecting fails */
    struct call call;
};

enum status group_submit(const struct task *task);

/* Every call that can join a group returns through this, since its failure also fails the group. */
ncclResult_t group_result(enum status status);

void group_begin(void);
enum status group_end(void);

#endif
