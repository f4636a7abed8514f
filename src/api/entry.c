#include "src/api/entry.h"

#include "src/base/span.h"

#include <string.h>

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours " is " #theirs)

SAME(STATUS_OK, ncclSuccess);
SAME(STATUS_CUDA, ncclUnhandledCudaError);
SAME(STATUS_SYSTEM, ncclSystemError);
SAME(STATUS_INTERNAL, ncclInternalError);
SAME(STATUS_ARGUMENT, ncclInvalidArgument);
SAME(STATUS_USAGE, ncclInvalidUsage);
SAME(STATUS_REMOTE, ncclRemoteError);
SAME(STATUS_IN_PROGRESS, ncclInProgress);
SAME(STATUS_TIMEOUT, ncclTimeout);
SAME(TYPE_COUNT, ncclNumTypes);
SAME(OP_COUNT, ncclNumOps);
SAME(NO_COLOR, NCCL_SPLIT_NOCOLOR);

enum status name_rank(enum status status, uint32_t rank)
{
    struct failure failure = {status, ""};
    if ((status != STATUS_SYSTEM && status != STATUS_CUDA) ||
        strncmp(failure_text(), "Rank ", strlen("Rank ")) == 0 ||
        strstr(failure_text(), "on rank "))
        return status;
    text_append(failure.text, sizeof failure.text, "Rank %u failed to initialise: %s", rank,
                failure_text());
    return failure_restore(&failure);
}

enum status check_type(const char *function, ncclDataType_t type)
{
    if ((unsigned)type < ncclNumTypes)
        return STATUS_OK;
    return fail(STATUS_ARGUMENT, "%s: datatype %d does not exist. The types are 0 to %d.", function,
                (int)type, ncclNumTypes - 1);
}
