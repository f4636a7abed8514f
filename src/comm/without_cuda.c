/* What stands in for everything that needs a GPU, in a build without the CUDA Toolkit. */
#include "src/comm/executor.h"
#include "src/comm/experts/router.h"
#include "src/comm/windows/windows.h"
#include "src/cuda/allocator.h"

static enum status refuse(void)
{
    return fail(STATUS_USAGE, "This Tutti was built --without-cuda. Rebuild it with a CUDA "
                              "Toolkit, or use tuttiCommInitHost for host memory.");
}

static enum status open_nothing(struct comm *comm)
{
    (void)comm;
    return refuse();
}

static enum status drain_nothing(struct comm *comm)
{
    (void)comm;
    return STATUS_OK;
}

static bool has_no_graphs(const struct comm *comm)
{
    (void)comm;
    return false;
}

static void close_nothing(struct comm *comm)
{
    (void)comm;
}

const struct executor executor_gpu = {.open = open_nothing,
                                      .has_graphs = has_no_graphs,
                                      .drain = drain_nothing,
                                      .close = close_nothing};

/* No communicator is on a GPU, so nothing calls this. */
const struct router_executor router_on_gpu = {0};

enum status device_allocate(size_t bytes, void **address)
{
    (void)bytes;
    (void)address;
    return refuse();
}

enum status device_free(void *address)
{
    (void)address;
    return refuse();
}

/* No communicator can have a window. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

enum status window_register(struct comm *comm, struct window_request request, void **handle)
{
    return refuse();
}

bool window_deregister(const struct comm *comm, const void *handle)
{
    return false;
}

bool window_look_up(const void *handle, struct window_view *view)
{
    return false;
}

void windows_place(const struct comm *comm, struct call *call)
{
}

void windows_forget(const char *allocation)
{
}

/* NOLINTEND(misc-unused-parameters) */
