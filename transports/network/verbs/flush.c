#include "transports/network/verbs/flush.h"

#include <stdlib.h>
#include <unistd.h>

enum status flush_open(struct queues *queues, struct flush *flush)
{
    /* A page of its own, since protection from fork withholds all of it from children. */
    size_t bytes = sysconf(_SC_PAGESIZE);
    flush->page = aligned_alloc(bytes, bytes);
    if (!flush->page)
        return fail_out_of_memory();
    flush->keys = verbs.reg_mr(queues->domain, flush->page, bytes, IBV_ACCESS_LOCAL_WRITE);
    if (!flush->keys)
        return port_fail(&queues->port, "ibv_reg_mr", bytes);
    TRY(pair_open(queues, 1, &flush->pair));
    return pair_connect(&flush->pair, &queues->port, &flush->pair.address);
}

void flush_close(struct flush *flush)
{
    pair_close(&flush->pair);
    if (flush->keys)
        verbs.dereg_mr(flush->keys);
    free(flush->page);
}

enum status flush_post(struct flush *flush, const struct port *port, const struct region *region,
                       uint32_t key, uint64_t id)
{
    struct ibv_sge target = {(uintptr_t)flush->page, 1, flush->keys->lkey};
    struct ibv_send_wr *refused, request = {
                                     .wr_id = id,
                                     .sg_list = &target,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_RDMA_READ,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.rdma = {(uintptr_t)region->base, key},
                                 };
    errno = ibv_post_send(flush->pair.qp, &request, &refused);
    return errno ? port_fail(port, "ibv_post_send", 0) : STATUS_OK;
}
