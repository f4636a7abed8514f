/* UCX's protocol layer, loaded on demand. */
#ifndef TUTTI_TRANSPORTS_NETWORK_UCX_LIBRARY_H
#define TUTTI_TRANSPORTS_NETWORK_UCX_LIBRARY_H

#include "src/base/status.h"

#include <ucp/api/ucp.h>

#define FOR_EACH_UCP_CALL(X)      \
    X(get_version)                \
    X(config_read)                \
    X(config_modify)              \
    X(config_release)             \
    X(init_version)               \
    X(cleanup)                    \
    X(mem_map)                    \
    X(mem_unmap)                  \
    X(worker_create)              \
    X(worker_destroy)             \
    X(worker_query)               \
    X(worker_release_address)     \
    X(worker_set_am_recv_handler) \
    X(worker_progress)            \
    X(ep_create)                  \
    X(ep_close_nbx)               \
    X(am_send_nbx)                \
    X(am_recv_data_nbx)           \
    X(request_check_status)       \
    X(request_free)

struct ucp {
#define DECLARE(name) __typeof__(ucp_##name) *(name);
    FOR_EACH_UCP_CALL(DECLARE)
#undef DECLARE
    __typeof__(ucs_status_string) *status_string;
};

extern struct ucp ucp;

enum status ucx_load(void);

/* Fails with "UCX could not `action`" unless `result` is UCS_OK. */
enum status ucx_check(ucs_status_t result, const char *action);

#endif
