/* libibverbs, loaded on demand. Posting and polling are inline in its header, and go through the
 * context's own table. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_LIBRARY_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_LIBRARY_H

#include "src/base/status.h"

#include <infiniband/verbs.h>

/* Each is taken at version 1.1, since 1.0 exports the same names with other structs. */
#define FOR_EACH_VERB(X) \
    X(get_device_list)   \
    X(free_device_list)  \
    X(open_device)       \
    X(close_device)      \
    X(query_device)      \
    X(query_port)        \
    X(query_gid)         \
    X(get_async_event)   \
    X(ack_async_event)   \
    X(alloc_pd)          \
    X(dealloc_pd)        \
    X(reg_mr)            \
    X(dereg_mr)          \
    X(create_cq)         \
    X(destroy_cq)        \
    X(create_srq)        \
    X(destroy_srq)       \
    X(create_qp)         \
    X(modify_qp)         \
    X(destroy_qp)        \
    X(fork_init)         \
    X(wc_status_str)     \
    X(event_type_str)

struct verbs {
#define DECLARE(name) __typeof__(ibv_##name) *(name);
    FOR_EACH_VERB(DECLARE)
#undef DECLARE

    /* NULL in an old library. */
    struct ibv_mr *(*reg_mr_iova2)(struct ibv_pd *pd, void *address, size_t bytes, uint64_t iova,
                                   unsigned access);
    struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *pd, uint64_t offset, size_t bytes, uint64_t iova,
                                    int descriptor, int access);
};

extern struct verbs verbs;

enum status verbs_load(void);

/* What to do about a call that failed with `error`. */
const char *verbs_advice(int error);

#endif
