/* What all entry points share: their twins, the communicator handle, and argument checks. */
#ifndef TUTTI_API_ENTRY_H
#define TUTTI_API_ENTRY_H

#define TUTTI_NO_CUDA_HEADERS
#include <tutti.h>

#include "src/comm/comm.h"

#include <sys/queue.h>

/* Begins the definition of an entry point and its `pnccl` twin. */
#define ENTRY(result, name, ...)                               \
    result p##name(__VA_ARGS__) __attribute__((alias(#name))); \
    result name(__VA_ARGS__)

/* For entry points that own nothing. */
#define CHECK(call)                       \
    do {                                  \
        enum status checked = (call);     \
        if (checked != STATUS_OK)         \
            return (ncclResult_t)checked; \
    } while (0)

#define not_null(pointer) check_not_null(__func__, pointer, #pointer)

/* An operation made by ncclRedOpCreatePreMulSum. */
struct made_op {
    LIST_ENTRY(made_op) link;
    ncclRedOp_t id;
    enum type type;
    struct scale scale;
};

enum handle_state {
    HANDLE_JOINING = 0x6a6f696e, /* unlikely values, to tell a handle from other memory */
    HANDLE_READY = 0x72656479,
    HANDLE_FINALIZED = 0x66696e6c,
    HANDLE_ENDED = 0,
};

struct ncclComm {
    _Atomic enum handle_state state;
    struct comm *comm;
    LIST_HEAD(, made_op) made_ops;
};

static inline enum status check_not_null(const char *function, const void *pointer,
                                         const char *name)
{
    return pointer ? STATUS_OK : fail(STATUS_ARGUMENT, "%s: %s is NULL.", function, name);
}

enum status check_type(const char *function, ncclDataType_t type);

/* Passes any live handle, and for check_ready only one that takes collectives. */
enum status check_handle(const char *function, ncclComm_t handle);
enum status check_ready(const char *function, ncclComm_t handle);

enum status handle_create(const struct comm_options *options, ncclComm_t *handle);

/* Closes the communicator and frees the handle. */
enum status handle_destroy(ncclComm_t handle);

#endif
