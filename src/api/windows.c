/* Entry points for windows. Where the ranks cannot have one, they get the NULL that NCCL's contract
 * allows. */
#include "src/api/group.h"

#include "src/api/device_api.h"
#include "src/base/log.h"
#include "src/comm/windows/windows.h"

static enum status register_window(const char *function, ncclComm_t handle,
                                   struct window_request request, ncclWindow_t *win)
{
    TRY(check_not_null(function, win, "win"));
    *win = NULL;
    TRY(check_joined(function, handle));
    if (request.bytes)
        TRY(check_not_null(function, request.buffer, "buff"));
    if (handle->state == HANDLE_READY && windows_are_possible(handle->comm))
        return group_add_chore(
            &(struct chore){CHORE_REGISTER, .handle = handle, .request = request, .window = win});
    if (handle->comm->options.rank == 0)
        log_once(LOG_INFO,
                 "Windows are NULL. They need a working communicator whose GPUs all share "
                 "memory through the virtual memory API, and NCCL_WIN_ENABLE=1.");
    return STATUS_OK;
}

ENTRY(ncclResult_t, ncclCommWindowRegister, ncclComm_t comm, void *buff, size_t size,
      ncclWindow_t *win, int winFlags)
{
    RANGE();
    struct window_request request = {buff, size, winFlags & NCCL_WIN_COLL_SYMMETRIC};
    return group_result(register_window(__func__, comm, request, win));
}

static enum status fail_as_foreign(const char *function, ncclWindow_t win)
{
    return fail(STATUS_ARGUMENT, "%s: %p was not registered with this communicator.", function,
                (void *)win);
}

ENTRY(ncclResult_t, ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t win)
{
    RANGE();
    CHECK(check_handle(__func__, comm));
    if (win && !window_deregister(comm->comm, win))
        CHECK(fail_as_foreign(__func__, win));
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclWinGetUserPtr, ncclComm_t comm, ncclWindow_t win, void **outUserPtr)
{
    struct window_view view = {0};
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(outUserPtr));
    if (win && !(window_look_up(win, &view) && view.comm == comm->comm))
        CHECK(fail_as_foreign(__func__, win));
    *outUserPtr = view.buffer;
    return ncclSuccess;
}

static enum status look_up(const char *function, ncclWindow_t window, size_t offset, void **outPtr,
                           struct window_view *view)
{
    TRY(check_not_null(function, outPtr, "outPtr"));
    if (!window)
        return fail(STATUS_ARGUMENT,
                    "%s: window is NULL. If registering gave that, NCCL_DEBUG=INFO says why.",
                    function);
    if (!window_look_up(window, view))
        return fail(STATUS_ARGUMENT, "%s: %p is no window, or has been deregistered or freed.",
                    function, (void *)window);
    if (offset >= view->bytes)
        return fail(STATUS_ARGUMENT, "%s: offset is %zu, but the window has %zu bytes.", function,
                    offset, view->bytes);
    return STATUS_OK;
}

static enum status find_copy(const char *function, ncclWindow_t window, size_t offset, int rank,
                             void **outPtr)
{
    struct window_view view;
    TRY(look_up(function, window, offset, outPtr, &view));
    if ((unsigned)rank >= view.ranks)
        return fail(STATUS_ARGUMENT, "%s: the rank is %d, but with %u ranks it must be 0 to %u.",
                    function, rank, view.ranks, view.ranks - 1);
    *outPtr = view.first + rank * view.stride + offset;
    return STATUS_OK;
}

ENTRY(ncclResult_t, ncclGetPeerDevicePointer, ncclWindow_t window, size_t offset, int peer,
      void **outPtr)
{
    return (ncclResult_t)find_copy(__func__, window, offset, peer, outPtr);
}

/* Only a communicator of one domain has windows, so its ranks are one team. */
ENTRY(ncclResult_t, ncclGetLsaDevicePointer, ncclWindow_t window, size_t offset, int lsaRank,
      void **outPtr)
{
    return (ncclResult_t)find_copy(__func__, window, offset, lsaRank, outPtr);
}

ENTRY(ncclResult_t, ncclGetLsaMultimemDevicePointer, ncclWindow_t window, size_t offset,
      void **outPtr)
{
    struct window_view view;
    CHECK(look_up(__func__, window, offset, outPtr, &view));
    *outPtr = view.multicast ? view.multicast + offset : NULL;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclGetMultimemDevicePointer, ncclWindow_t window, size_t offset,
      ncclMultimemHandle_t multimem, void **outPtr)
{
    struct window_view view;
    CHECK(look_up(__func__, window, offset, outPtr, &view));
    CHECK(not_null(multimem.mcBasePtr));
    *outPtr = view.multicast ? (char *)multimem.mcBasePtr + view.offset + offset : NULL;
    return ncclSuccess;
}
