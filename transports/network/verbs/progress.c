#include "transports/network/verbs/endpoint.h"

#include "src/base/clock.h"

#include <arpa/inet.h>
#include <poll.h>

/* The ids of requests other than writes. */
#define RECEIVE_ID UINT64_MAX
#define FLUSH_ID (UINT64_MAX - 1)

enum {
    BATCH = 32,
    WATCH_MICROSECONDS = 1000,

    /* A peer may leave on our last signal, while its acknowledgement is still on the way. */
    GRACE_MICROSECONDS = 200000,

    /* Not every NIC says when a pair has drained, and one whose port is down may flush nothing. */
    DRAIN_MS = 1000,
};

static void fail_links(struct verbs_endpoint *endpoint, enum status status)
{
    struct verbs_link *link;
    for (int bucket = 0; bucket < LINK_BUCKETS; bucket++)
        LIST_FOREACH (link, &endpoint->buckets[bucket], in_bucket)
            link_fail(link, status);
}

static void endpoint_fail(struct verbs_endpoint *endpoint, enum status status)
{
    failure_keep_first(&endpoint->failure, status);
    endpoint->base.spent = true;
    fail_links(endpoint, status);
}

/* The NIC would take half a minute to find the same. The flush's pair cannot follow an address. */
enum status endpoint_check_port(struct verbs_endpoint *endpoint)
{
    struct port *port = &endpoint->queues.port;
    if (port->usable && !port_may_have_changed(port))
        return STATUS_OK;
    bool moved;
    enum status status = port_refresh(port, &moved);
    if (status != STATUS_OK)
        fail_links(endpoint, status);
    else if (moved)
        fail_links(endpoint, fail(STATUS_SYSTEM, "%s has changed its address.", port->name));
    endpoint->base.spent |= moved && endpoint->region.needs_flush;
    return status;
}

static bool is_sound(const struct verbs_endpoint *endpoint)
{
    return endpoint->failure.status == STATUS_OK;
}

enum status endpoint_post_receives(struct verbs_endpoint *endpoint)
{
    while (endpoint->receives_owed >= BATCH) {
        struct ibv_recv_wr requests[BATCH], *refused;
        for (int i = 0; i < BATCH; i++)
            requests[i] = (struct ibv_recv_wr){.wr_id = RECEIVE_ID, .next = &requests[i + 1]};
        requests[BATCH - 1].next = NULL;
        endpoint->receives_owed -= BATCH;
        errno = ibv_post_srq_recv(endpoint->queues.receives, requests, &refused);
        if (errno)
            return port_fail(&endpoint->queues.port, "ibv_post_srq_recv", 0);
    }
    return STATUS_OK;
}

static struct verbs_link *find_link(const struct verbs_endpoint *endpoint, uint32_t number)
{
    struct verbs_link *link = LIST_FIRST(&endpoint->buckets[number % LINK_BUCKETS]);
    while (link && link->pair.address.number != number)
        link = LIST_NEXT(link, in_bucket);
    return link;
}

static void fail_by_completion(struct verbs_link *link, enum ibv_wc_status status)
{
    if (link->state != LINK_SOUND)
        return;
    const char *advice = status != IBV_WC_RETRY_EXC_ERR
                             ? " See `dmesg` on both hosts."
                             : " The peer has gone or the fabric does not reach it. On a congested "
                               "one, raise NCCL_IB_TIMEOUT.";
    link->base.beyond_repair = status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_LOC_PROT_ERR ||
                               status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_LOC_LEN_ERR;
    link_fail(link, fail(STATUS_REMOTE, "The link from %s to rank %u failed: %s (status %d).%s",
                         link->endpoint->queues.port.name, link->base.peer,
                         verbs.wc_status_str(status), status, advice));
}

static void take_flush(struct verbs_endpoint *endpoint, enum ibv_wc_status status)
{
    if (status == IBV_WC_SUCCESS) {
        endpoint->visible = endpoint->flushing;
        endpoint->flushes_done++;
    } else {
        endpoint_fail(endpoint,
                      fail(STATUS_SYSTEM,
                           "%s could not read GPU memory to flush it: %s (status %d). "
                           "NCCL_NET_GDR_LEVEL=LOC goes through host memory instead.",
                           endpoint->queues.port.name, verbs.wc_status_str(status), status));
    }
}

/* Of a failed completion, only the id, the status and the pair's number are valid. */
static void take_completion(struct verbs_endpoint *endpoint, const struct ibv_wc *completion)
{
    if (completion->wr_id == FLUSH_ID) {
        take_flush(endpoint, completion->status);
        return;
    }
    struct verbs_link *link = find_link(endpoint, completion->qp_num);
    if (!link || link->state == LINK_ENDED || completion->status != IBV_WC_SUCCESS) {
        endpoint->receives_owed += completion->wr_id == RECEIVE_ID;
        if (link)
            fail_by_completion(link, completion->status);
    } else if (completion->wr_id == RECEIVE_ID) {
        *arrival_at(endpoint, endpoint->arrived++) =
            (struct arrival){link, ntohl(completion->imm_data)};
        link->held_signals++;
        link->has_carried = true;
    } else {
        endpoint->writes_in_flight -= completion->wr_id - link->completed;
        link->completed = completion->wr_id;
        link->has_carried = true;
    }
}

bool endpoint_collect(struct verbs_endpoint *endpoint)
{
    bool moved = false;
    int count;
    do {
        struct ibv_wc completions[BATCH];
        count = ibv_poll_cq(endpoint->queues.completions, BATCH, completions);
        for (int i = 0; i < count; i++)
            take_completion(endpoint, &completions[i]);
        moved |= count > 0;
    } while (count == BATCH);
    if (count < 0 && is_sound(endpoint))
        endpoint_fail(endpoint, fail(STATUS_SYSTEM, "ibv_poll_cq failed on %s. See `dmesg`.",
                                     endpoint->queues.port.name));
    return moved;
}

static void check_alarms(struct verbs_endpoint *endpoint)
{
    const struct port *port = &endpoint->queues.port;
    const struct alarm *shared[] = {&port->device->alarm, &endpoint->alarm,
                                    &endpoint->flush.pair.alarm};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        if (alarm_cause(shared[i]) && is_sound(endpoint))
            endpoint_fail(endpoint, fail(STATUS_SYSTEM, "%s failed: %s. See `dmesg`.", port->name,
                                         alarm_cause(shared[i])));
    struct verbs_link *link;
    for (int bucket = 0; bucket < LINK_BUCKETS; bucket++)
        LIST_FOREACH (link, &endpoint->buckets[bucket], in_bucket)
            if (link->state == LINK_SOUND && alarm_cause(&link->pair.alarm))
                link_fail(link, fail(STATUS_REMOTE,
                                     "The link from %s to rank %u failed: %s. See `dmesg`.",
                                     port->name, link->base.peer, alarm_cause(&link->pair.alarm)));
}

static void take_hang_up(struct verbs_link *link, int64_t now)
{
    if (circuit_ending(link->base.circuit) == CIRCUIT_GIVEN_UP)
        link_fail(link, fail(STATUS_REMOTE, "Rank %u has given up its link to %s.", link->base.peer,
                             link->endpoint->queues.port.name));
    else if (link->completed == link->posted || now - link->hung_up_at > GRACE_MICROSECONDS)
        link_fail(link, fail(STATUS_REMOTE,
                             "Rank %u has closed its link to %s, has died, or is cut off from TCP.",
                             link->base.peer, link->endpoint->queues.port.name));
}

/* What completions do not tell takes a system call to learn, so it is asked for only now and then.
 */
static void watch(struct verbs_endpoint *endpoint)
{
    int64_t now = now_ns() / 1000;
    if (now - endpoint->watched_at < WATCH_MICROSECONDS)
        return;
    endpoint->watched_at = now;

    subscriber_work(&endpoint->subscriber);
    for (struct news end; subscriber_next(&endpoint->subscriber, &end);)
        ((struct verbs_link *)end.link)->hung_up_at = now;
    struct device *device = endpoint->queues.port.device;
    if (poll(&(struct pollfd){device->context->async_fd, POLLIN, 0}, 1, 0) > 0)
        device_take_events(device);
    check_alarms(endpoint);
    if (is_sound(endpoint) && port_may_have_changed(&endpoint->queues.port))
        endpoint_check_port(endpoint);
    struct verbs_link *link;
    for (int bucket = 0; bucket < LINK_BUCKETS; bucket++)
        LIST_FOREACH (link, &endpoint->buckets[bucket], in_bucket)
            if (link->state == LINK_SOUND && link->hung_up_at)
                take_hang_up(link, now);
}

/* One read serves all the signals that arrived before it was posted. */
static enum status make_visible(struct verbs_endpoint *endpoint)
{
    if (!endpoint->region.needs_flush) {
        endpoint->visible = endpoint->arrived;
        return STATUS_OK;
    }
    bool wanted = endpoint->flushing < endpoint->arrived ||
                  endpoint->flushes_posted < endpoint->flushes_wanted;
    if (!wanted || endpoint->flushes_done < endpoint->flushes_posted)
        return STATUS_OK;
    endpoint->flushes_posted++;
    endpoint->flushing = endpoint->arrived;
    return flush_post(&endpoint->flush, &endpoint->queues.port, &endpoint->region,
                      endpoint->keys->rkey, FLUSH_ID);
}

static bool deliver_signals(struct verbs_endpoint *endpoint)
{
    enum status status = make_visible(endpoint);
    if (status != STATUS_OK)
        endpoint_fail(endpoint, status);

    bool moved = endpoint->delivered < endpoint->visible;
    while (endpoint->delivered < endpoint->visible) {
        struct arrival arrival = *arrival_at(endpoint, endpoint->delivered++);
        endpoint->receives_owed++;
        if (arrival.link && arrival.link->state != LINK_ENDED) {
            arrival.link->held_signals--;
            endpoint->events.signalled(endpoint->events.context, arrival.link->base.peer,
                                       arrival.signal);
        }
    }
    return moved;
}

static bool report_sent(struct verbs_link *link)
{
    const struct network_events *events = &link->endpoint->events;
    bool moved = link->reported < link->completed;
    while (link->reported < link->completed) {
        void *cookie = write_at(link, link->reported++)->put.cookie;
        if (cookie)
            events->sent(events->context, cookie);
    }
    return moved;
}

/* Before another link takes its place, all of a stopped pair's completions must be there. And what
 * it wrote of a put that it never signalled must reach the GPU now, not after the put's repeat. */
static bool has_drained(struct verbs_link *link)
{
    struct verbs_endpoint *endpoint = link->endpoint;
    if (link->base.beyond_repair || !is_sound(endpoint) || now_ms() > link->failed_ms + DRAIN_MS)
        return true;
    if (!atomic_load(&link->pair.alarm.drained))
        return false;
    if (endpoint->region.needs_flush && link->last_flush == 0)
        link->last_flush = endpoint->flushes_wanted = endpoint->flushes_posted + 1;
    return endpoint->flushes_done >= link->last_flush;
}

/* The signals that did arrive come first, unless no flush can make their data visible any more. */
static bool report_broken(struct verbs_link *link)
{
    struct verbs_endpoint *endpoint = link->endpoint;
    if (!has_drained(link))
        return false;
    endpoint_collect(endpoint);
    if (link->held_signals > 0 && (is_sound(endpoint) || !endpoint->region.needs_flush))
        return false;
    report_sent(link);
    link->state = LINK_ENDED;
    endpoint->writes_in_flight -= link->posted - link->completed;
    link->reported = link->completed = link->posted = link->queued;
    endpoint->events.broken(endpoint->events.context, link->base.peer,
                            failure_restore(&link->failure));
    return true;
}

static bool serve_links(struct verbs_endpoint *endpoint)
{
    bool moved = false;
    for (struct verbs_link *link = TAILQ_FIRST(&endpoint->busy), *next; link; link = next) {
        moved |= report_sent(link);
        moved |= link_post(link);
        if (link->state == LINK_FAILED)
            moved |= report_broken(link);
        next = TAILQ_NEXT(link, among_busy); /* only now, since events may add to the list */
        link->busy = link->state == LINK_FAILED || link->reported < link->queued;
        if (!link->busy)
            TAILQ_REMOVE(&endpoint->busy, link, among_busy);
    }

    /* They take turns at being first, or some might never find room. */
    struct verbs_link *first = TAILQ_FIRST(&endpoint->busy);
    if (first && moved) {
        TAILQ_REMOVE(&endpoint->busy, first, among_busy);
        TAILQ_INSERT_TAIL(&endpoint->busy, first, among_busy);
    }
    return moved;
}

bool verbs_progress(struct endpoint *base)
{
    struct verbs_endpoint *endpoint = (struct verbs_endpoint *)base;
    bool moved = endpoint_collect(endpoint);
    watch(endpoint);
    moved |= deliver_signals(endpoint);
    moved |= serve_links(endpoint);
    enum status status = is_sound(endpoint) ? endpoint_post_receives(endpoint) : STATUS_OK;
    if (status != STATUS_OK)
        endpoint_fail(endpoint, status);
    return moved;
}
