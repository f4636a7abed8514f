#include "transports/network/verbs/endpoint.h"

#include "src/base/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* 16 lanes may each have 8 grants on their way, and 8 messages of two requests. */
    SEND_DEPTH = 512,
    BATCH = 32,

    /* Switches route only plain writes adaptively. Above this, that is worth a second request. */
    ADAPTIVE_BYTES = 8 << 10,

    /* A batch asks for one completion, at its end. It ends here so that sources free up in time. */
    BATCH_BYTES = 256 << 10,
};

struct verbs_card {
    struct pair_address pair;
    uint64_t base;
    uint32_t key;
};

enum status verbs_link_open(struct endpoint *base, uint32_t peer, struct link **opened,
                            struct card *own)
{
    struct verbs_endpoint *endpoint = (struct verbs_endpoint *)base;
    TRY(failure_restore(&endpoint->failure));
    device_take_events(endpoint->queues.port.device);
    TRY(endpoint_check_port(endpoint));
    if (base->spent)
        return fail(STATUS_SYSTEM, "%s has changed its address.", endpoint->queues.port.name);
    struct verbs_link *link = malloc(sizeof *link);
    if (!link)
        return fail_out_of_memory();
    *link = (struct verbs_link){.base.peer = peer, .endpoint = endpoint};
    enum status status = pair_open(&endpoint->queues, SEND_DEPTH, &link->pair);
    if (status != STATUS_OK) {
        pair_close(&link->pair);
        free(link);
        return status;
    }
    LIST_INSERT_HEAD(&endpoint->buckets[link->pair.address.number % LINK_BUCKETS], link, in_bucket);

    struct verbs_card card = {link->pair.address, (uintptr_t)endpoint->region.base,
                              endpoint->keys->rkey};
    own->bytes = sizeof card;
    memcpy(own->data, &card, sizeof card);
    *opened = &link->base;
    return STATUS_OK;
}

enum status verbs_link_start(struct link *base, const struct card *other, struct circuit *circuit)
{
    struct verbs_link *link = (struct verbs_link *)base;
    TRY(failure_restore(&link->failure)); /* its port may have failed since it opened */
    struct verbs_card card;
    memcpy(&card, other->data, sizeof card);
    if (other->bytes != sizeof card || card.pair.port.max_message == 0)
        return fail(STATUS_USAGE, "Rank %u sent no verbs address. Give all ranks one NCCL_NET.",
                    base->peer);
    link->remote_base = card.base;
    link->remote_key = card.key;
    link->max_message = MIN(card.pair.port.max_message, link->pair.address.port.max_message);

    /* A queue pair that only receives never learns that its peer has gone. The circuit does. */
    circuit_subscribe(circuit, &link->endpoint->subscriber, base);
    return pair_connect(&link->pair, &link->endpoint->queues.port, &card.pair);
}

void verbs_link_close(struct link *base)
{
    struct verbs_link *link = (struct verbs_link *)base;
    struct verbs_endpoint *endpoint = link->endpoint;
    link->state = LINK_ENDED;
    pair_stop(&link->pair);

    /* Some providers discard a destroyed pair's completions, which would lose their receives.
     * Others leave them, and a later pair with the same number must not find them. */
    endpoint_collect(endpoint);
    pair_close(&link->pair);
    endpoint_collect(endpoint);

    endpoint->writes_in_flight -= link->posted - link->completed;
    for (uint64_t index = endpoint->delivered; index < endpoint->arrived; index++)
        if (arrival_at(endpoint, index)->link == link)
            arrival_at(endpoint, index)->link = NULL;
    if (link->busy)
        TAILQ_REMOVE(&endpoint->busy, link, among_busy);
    LIST_REMOVE(link, in_bucket);
    free(link->writes);
    free(link);
}

static void mark_busy(struct verbs_link *link)
{
    if (!link->busy)
        TAILQ_INSERT_TAIL(&link->endpoint->busy, link, among_busy);
    link->busy = true;
}

void link_fail(struct verbs_link *link, enum status status)
{
    if (link->state != LINK_SOUND)
        return;
    failure_keep_first(&link->failure, status);
    link->state = LINK_FAILED;
    link->failed_ms = now_ms();
    struct circuit *circuit = link->base.circuit;
    if (circuit) {
        /* An end that dies or leaves closes its circuit without giving it up. */
        link->base.beyond_repair |= link->has_carried && circuit_ending(circuit) == CIRCUIT_CLOSED;
        circuit_give_up(circuit);
    }
    pair_stop(&link->pair);
    mark_busy(link);
}

void verbs_link_cut(struct link *base, enum status status)
{
    link_fail((struct verbs_link *)base, status);
}

static enum status reserve(struct verbs_link *link, uint64_t more)
{
    uint64_t needed = link->queued - link->reported + more;
    if (needed <= link->capacity)
        return STATUS_OK;
    uint64_t capacity = 8;
    while (capacity < needed)
        capacity *= 2;
    struct write *writes = malloc(capacity * sizeof *writes);
    if (!writes)
        return fail_out_of_memory();
    for (uint64_t index = link->reported; index < link->queued; index++)
        writes[index % capacity] = *write_at(link, index);
    free(link->writes);
    link->writes = writes;
    link->capacity = capacity;
    return STATUS_OK;
}

enum status verbs_put(struct link *base, const struct put *put)
{
    struct verbs_link *link = (struct verbs_link *)base;
    if (link->state != LINK_SOUND)
        return STATUS_OK;
    TRY(reserve(link, put->bytes / link->max_message + 2));

    bool adaptive = !link->pair.address.port.roce && put->bytes > ADAPTIVE_BYTES;
    struct put rest = *put;
    while (rest.bytes > (adaptive ? 0 : link->max_message)) {
        uint32_t bytes = MIN(rest.bytes, link->max_message);
        *write_at(link, link->queued++) =
            (struct write){.put = {.from = rest.from, .to = rest.to, .bytes = bytes}};
        rest.from += bytes;
        rest.to += bytes;
        rest.bytes -= bytes;
    }
    *write_at(link, link->queued++) = (struct write){rest, .signals = true};
    mark_busy(link);
    return STATUS_OK;
}

/* Its id is the count of the link's writes that are complete when it is. */
static void describe(const struct verbs_link *link, uint64_t index, struct ibv_send_wr *request,
                     struct ibv_sge *source)
{
    const struct verbs_endpoint *endpoint = link->endpoint;
    const struct write *write = write_at(link, index);
    *source = (struct ibv_sge){(uintptr_t)endpoint->region.base + write->put.from, write->put.bytes,
                               endpoint->keys->lkey};
    *request = (struct ibv_send_wr){
        .wr_id = index + 1,
        .next = request + 1,
        .sg_list = source,
        .num_sge = write->put.bytes > 0, /* to some NICs, a length of 0 means 2 GiB */
        .opcode = write->signals ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
        .imm_data = htonl(write->put.signal),
        .wr.rdma = {link->remote_base + (write->put.bytes ? write->put.to : 0), link->remote_key},
    };
}

static bool post_batch(struct verbs_link *link)
{
    struct verbs_endpoint *endpoint = link->endpoint;
    uint64_t room =
        MIN(SEND_DEPTH - (link->posted - link->completed), MAX_WRITES - endpoint->writes_in_flight);
    uint64_t most = MIN(MIN(room, BATCH), link->queued - link->posted);
    if (most == 0)
        return false;

    struct ibv_send_wr requests[BATCH], *refused;
    struct ibv_sge sources[BATCH];
    uint64_t count = 0, bytes = 0;
    do {
        describe(link, link->posted + count, &requests[count], &sources[count]);
        bytes += sources[count++].length;
    } while (count < most &&
             (bytes < BATCH_BYTES || !write_at(link, link->posted + count - 1)->put.cookie));
    requests[count - 1].next = NULL;
    requests[count - 1].send_flags = IBV_SEND_SIGNALED;

    link->posted += count;
    endpoint->writes_in_flight += count;
    errno = ibv_post_send(link->pair.qp, requests, &refused);
    if (errno)
        link_fail(link, fail(STATUS_SYSTEM, "ibv_post_send failed on %s, for rank %u: %m. %s",
                             endpoint->queues.port.name, link->base.peer, verbs_advice(errno)));
    return true;
}

bool link_post(struct verbs_link *link)
{
    bool moved = false;
    while (link->state == LINK_SOUND && post_batch(link))
        moved = true;
    return moved;
}
