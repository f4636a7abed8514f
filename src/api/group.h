/* Groups. Calls and chores are done at once outside a group, and otherwise by the outermost
 * ncclGroupEnd, so that one thread can act for several ranks. */
#ifndef TUTTI_API_GROUP_H
#define TUTTI_API_GROUP_H

#include "src/api/chore.h"

enum status group_add_call(ncclComm_t handle, const struct call *call);
enum status group_add_chore(const struct chore *chore);

/* Every call that can join a group returns through this, since its failure also fails the group. */
ncclResult_t group_result(enum status status);

bool group_is_open(void);
void group_begin(void);
enum status group_end(void);

#endif
