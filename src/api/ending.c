/* Entry points that end communicators. A revoke or an abort takes effect at the call, even in a
 * group: the group may hold several communicators whose kernels stand in each other's way. */
#include "src/api/ending.h"

#include "src/api/group.h"

static enum status finalize(const char *function, ncclComm_t handle)
{
    TRY(check_ready(function, handle));
    handle->state = HANDLE_FINALIZED;
    return group_add_chore(&(struct chore){CHORE_DRAIN, .handle = handle});
}

ENTRY(ncclResult_t, ncclCommFinalize, ncclComm_t comm)
{
    RANGE();
    return comm ? group_result(finalize(__func__, comm)) : ncclSuccess;
}

enum status handle_revoke(ncclComm_t handle)
{
    handle->state = HANDLE_REVOKED;
    comm_revoke(handle->comm);
    return group_add_chore(&(struct chore){CHORE_DRAIN, .handle = handle});
}

static enum status revoke_checked(const char *function, ncclComm_t handle, int flags)
{
    if (flags != NCCL_REVOKE_DEFAULT)
        return fail(STATUS_ARGUMENT, "%s: revokeFlags is %d. Use NCCL_REVOKE_DEFAULT.", function,
                    flags);
    TRY(check_joined(function, handle));
    if (handle->state != HANDLE_READY)
        return fail(STATUS_ARGUMENT, "%s: comm has been %s already.", function,
                    handle->state == HANDLE_REVOKED ? "revoked" : "finalized");
    return handle_revoke(handle);
}

ENTRY(ncclResult_t, ncclCommRevoke, ncclComm_t comm, int revokeFlags)
{
    RANGE();
    return comm ? group_result(revoke_checked(__func__, comm, revokeFlags)) : ncclSuccess;
}

/* Of the inits that are under way, only one in the background can be aborted: any other frees its
 * own handle when it fails. */
static enum status end(const char *function, ncclComm_t handle, bool abort)
{
    TRY(check_handle(function, handle));
    bool in_background = handle->chores > 0;
    if (handle->state == HANDLE_JOINING && !(abort && in_background))
        TRY(check_joined(function, handle));
    handle->state = HANDLE_ENDED;
    if (abort)
        comm_abort(handle->comm);
    return group_add_chore(&(struct chore){CHORE_DESTROY, .handle = handle});
}

ENTRY(ncclResult_t, ncclCommDestroy, ncclComm_t comm)
{
    RANGE();
    return comm ? group_result(end(__func__, comm, false)) : ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommAbort, ncclComm_t comm)
{
    RANGE();
    return comm ? group_result(end(__func__, comm, true)) : ncclSuccess;
}
