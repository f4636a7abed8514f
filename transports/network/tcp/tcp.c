/* Puts over the handshake's stream: each is a header, and then its data. */
#include "transports/network/put_queue.h"
#include "transports/network/sockets.h"
#include "transports/network/tcp/interfaces.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PUTS_AT_ONCE = 128, EVENTS_AT_ONCE = 64, READS_AT_ONCE = 8, INBOX_BYTES = TLS_RECORD_BYTES };

struct header {
    uint64_t to;
    uint32_t bytes, signal;
};

struct tcp_link {
    struct link link;
    struct tcp_endpoint *endpoint;
    struct stream stream;
    struct address_text address;
    bool broken;

    struct put_queue queue;
    size_t written; /* of the first put's header and data */
    enum { OUTPUT_IDLE, OUTPUT_READY, OUTPUT_FULL, OUTPUT_SHUT } output;
    TAILQ_ENTRY(tcp_link) among_ready;
    LIST_ENTRY(tcp_link) among_all;

    struct header arriving; /* once whole, it describes the data that is still to come */
    size_t header_bytes;
    int write_error;
    struct failure *cut; /* why, if this end has cut it */
};

struct tcp_endpoint {
    struct endpoint endpoint;
    struct region region;
    struct network_events events;
    int epoll;
    TAILQ_HEAD(, tcp_link) ready; /* links with puts, whose sockets may have room */
    size_t ready_count;
    LIST_HEAD(, tcp_link) links;
    uint64_t reads; /* that brought something */

    /* One read brings many small puts through here. The bulk of a large one goes past it. */
    char inbox[INBOX_BYTES];
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void set_output(struct tcp_link *link, int output)
{
    struct tcp_endpoint *endpoint = link->endpoint;
    if (link->output == OUTPUT_READY) {
        TAILQ_REMOVE(&endpoint->ready, link, among_ready);
        endpoint->ready_count--;
    }
    link->output = output;
    if (link->output == OUTPUT_READY) {
        TAILQ_INSERT_TAIL(&endpoint->ready, link, among_ready);
        endpoint->ready_count++;
    }
}

static void check(struct tcp_link *link, enum status status)
{
    const struct network_events *events = &link->endpoint->events;
    if (status == STATUS_OK || link->broken)
        return;
    link->broken = true;
    link->link.beyond_repair |= status != STATUS_REMOTE;
    set_output(link, OUTPUT_SHUT);
    epoll_ctl(link->endpoint->epoll, EPOLL_CTL_DEL, link->stream.socket, NULL);
    events->broken(events->context, link->link.peer, status);
}

static enum status watch(struct tcp_link *link, uint32_t events)
{
    return socket_watch(link->endpoint->epoll, EPOLL_CTL_MOD, link->stream.socket, events, link);
}

/* Sending */

struct batch {
    struct header headers[PUTS_AT_ONCE];
    struct iovec pieces[2 * PUTS_AT_ONCE];
    size_t count, bytes;
    size_t skip; /* bytes that an earlier write took */
};

static void add_piece(struct batch *batch, void *data, size_t bytes)
{
    size_t skipped = least(batch->skip, bytes);
    batch->skip -= skipped;
    batch->bytes += bytes - skipped;
    if (bytes > skipped)
        batch->pieces[batch->count++] = (struct iovec){(char *)data + skipped, bytes - skipped};
}

static void gather(const struct tcp_link *link, struct batch *batch)
{
    batch->count = batch->bytes = 0;
    batch->skip = link->written;
    for (size_t i = 0; i < least(link->queue.count, PUTS_AT_ONCE); i++) {
        const struct put *put = put_queue_at(&link->queue, i);
        batch->headers[i] = (struct header){put->to, put->bytes, put->signal};
        add_piece(batch, &batch->headers[i], sizeof(struct header));
        add_piece(batch, put->copy ? put->copy : link->endpoint->region.base + put->from,
                  put->bytes);
    }
}

/* The kernel has copied what it took, so the sources are free. */
static void retire(struct tcp_link *link, size_t bytes)
{
    const struct network_events *events = &link->endpoint->events;
    link->written += bytes;
    while (link->queue.count &&
           link->written >= sizeof(struct header) + put_queue_at(&link->queue, 0)->bytes) {
        struct put put = put_queue_pop(&link->queue);
        link->written -= sizeof(struct header) + put.bytes;
        if (put.cookie)
            events->sent(events->context, put.cookie);
    }
}

/* A failed write leaves the last word to the reads, which first deliver what did arrive. */
static void stop_writing(struct tcp_link *link)
{
    link->write_error = errno;
    set_output(link, OUTPUT_SHUT);
    shutdown(link->stream.socket, SHUT_RDWR);
}

static enum status transmit(struct tcp_link *link)
{
    struct batch batch;
    gather(link, &batch);
    ssize_t taken = stream_send(link->stream, batch.pieces, batch.count);
    if (taken < 0 && !socket_is_busy()) {
        stop_writing(link);
        return STATUS_OK;
    }
    retire(link, taken < 0 ? 0 : taken);
    if (taken == (ssize_t)batch.bytes) {
        set_output(link, link->queue.count ? OUTPUT_READY : OUTPUT_IDLE);
        return STATUS_OK;
    }
    set_output(link, OUTPUT_FULL);
    return watch(link, EPOLLIN | EPOLLOUT);
}

static enum status tcp_put(struct link *base, const struct put *put)
{
    struct tcp_link *link = (struct tcp_link *)base;
    if (link->output == OUTPUT_SHUT)
        return STATUS_OK;
    TRY(put_queue_push(&link->queue, put));
    if (link->output == OUTPUT_IDLE)
        set_output(link, OUTPUT_READY);
    return STATUS_OK;
}

/* Receiving */

static bool has_header(const struct tcp_link *link)
{
    return link->header_bytes == sizeof link->arriving;
}

static void count_data(struct tcp_link *link, size_t bytes)
{
    const struct network_events *events = &link->endpoint->events;
    link->arriving.to += bytes;
    link->arriving.bytes -= bytes;
    if (link->arriving.bytes == 0) {
        link->header_bytes = 0;
        events->signalled(events->context, link->link.peer, link->arriving.signal);
    }
}

static enum status unpack(struct tcp_link *link, const char *next, const char *end)
{
    const struct region *region = &link->endpoint->region;
    struct header *arriving = &link->arriving;
    while (next < end) {
        size_t bytes = least(end - next, sizeof *arriving - link->header_bytes);
        memcpy((char *)arriving + link->header_bytes, next, bytes);
        link->header_bytes += bytes;
        next += bytes;
        if (!has_header(link))
            break;
        if (!region_holds(region, arriving->to, arriving->bytes))
            return fail(STATUS_INTERNAL, "Rank %u at %s put data outside this rank's region.",
                        link->link.peer, link->address.text);
        bytes = least(end - next, arriving->bytes);
        memcpy(region->base + arriving->to, next, bytes);
        next += bytes;
        count_data(link, bytes);
    }
    return STATUS_OK;
}

static enum status explain_end(struct tcp_link *link, int error)
{
    link->link.beyond_repair = stream_fault(error);
    return link->cut && !stream_fault(error) ? failure_restore(link->cut)
                                             : socket_lost(link->link.peer, &link->address, error);
}

static enum status receive(struct tcp_link *link)
{
    struct tcp_endpoint *endpoint = link->endpoint;
    for (int i = 0; i < READS_AT_ONCE; i++) {
        struct iovec pieces[2] = {{NULL, 0}, {endpoint->inbox, INBOX_BYTES}};
        if (has_header(link))
            pieces[0] =
                (struct iovec){endpoint->region.base + link->arriving.to, link->arriving.bytes};
        ssize_t got = stream_receive(link->stream, pieces, 2);
        if (got < 0 && socket_is_busy())
            break;
        if (got <= 0)
            return explain_end(link, got ? errno : link->write_error);
        endpoint->reads++;
        size_t direct = least(got, pieces[0].iov_len);
        if (direct)
            count_data(link, direct);
        TRY(unpack(link, endpoint->inbox, endpoint->inbox + (got - direct)));
        if (got - direct < INBOX_BYTES)
            break;
    }
    return STATUS_OK;
}

static enum status attend(struct tcp_link *link, uint32_t events)
{
    if (events & EPOLLOUT && link->output == OUTPUT_FULL) {
        set_output(link, OUTPUT_READY);
        TRY(watch(link, EPOLLIN));
    }
    return events & ~EPOLLOUT ? receive(link) : STATUS_OK;
}

/* With one socket to watch, reading it is as cheap as asking epoll, and saves a call per message.
 */
static struct tcp_link *lone_listener(const struct tcp_endpoint *endpoint)
{
    struct tcp_link *link = LIST_FIRST(&endpoint->links);
    bool listens = link && link->stream.socket >= 0 && link->output <= OUTPUT_READY;
    return listens && !LIST_NEXT(link, among_all) ? link : NULL;
}

static bool tcp_progress(struct endpoint *base)
{
    struct tcp_endpoint *endpoint = (struct tcp_endpoint *)base;
    size_t senders = endpoint->ready_count;
    for (size_t i = 0; i < senders; i++) {
        struct tcp_link *link = TAILQ_FIRST(&endpoint->ready);
        check(link, transmit(link));
    }
    struct tcp_link *lone = lone_listener(endpoint);
    if (lone) {
        uint64_t reads = endpoint->reads;
        check(lone, receive(lone));
        return senders > 0 || endpoint->reads > reads || lone->broken;
    }
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(endpoint->epoll, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++)
        check(events[i].data.ptr, attend(events[i].data.ptr, events[i].events));
    return senders > 0 || count > 0;
}

/* Opening and closing */

static enum status tcp_open(const struct nic *nic, const struct region *region,
                            const struct network_events *events, struct endpoint **opened)
{
    if (region->on_gpu)
        return fail(STATUS_USAGE, "TCP on %s cannot reach GPU memory.", nic->name);
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        return socket_failure("open a TCP endpoint");
    struct tcp_endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint) {
        close(epoll);
        return fail_out_of_memory();
    }
    *endpoint = (struct tcp_endpoint){
        {&transport_tcp, .reach = "host memory"}, *region, *events, .epoll = epoll};
    TAILQ_INIT(&endpoint->ready);
    *opened = &endpoint->endpoint;
    return STATUS_OK;
}

static void tcp_close(struct endpoint *base)
{
    struct tcp_endpoint *endpoint = (struct tcp_endpoint *)base;
    close(endpoint->epoll);
    free(endpoint);
}

static enum status tcp_link_open(struct endpoint *endpoint, uint32_t peer, struct link **opened,
                                 struct card *own)
{
    struct tcp_link *link = malloc(sizeof *link);
    if (!link)
        return fail_out_of_memory();
    *link = (struct tcp_link){{.peer = peer}, (struct tcp_endpoint *)endpoint, .stream = NO_STREAM};
    LIST_INSERT_HEAD(&link->endpoint->links, link, among_all);
    own->bytes = 0;
    *opened = &link->link;
    return STATUS_OK;
}

static enum status tcp_link_start(struct link *base, const struct card *other, struct stream stream)
{
    (void)other;
    struct tcp_link *link = (struct tcp_link *)base;
    link->stream = stream;
    link->address = socket_peer(stream.socket);
    return socket_watch(link->endpoint->epoll, EPOLL_CTL_ADD, stream.socket, EPOLLIN, link);
}

/* From the shutdown on the kernel acknowledges no more data, and the reads deliver all that it has.
 * So what the peer has seen acknowledged is never lost. */
static void tcp_link_cut(struct link *base, enum status status)
{
    struct tcp_link *link = (struct tcp_link *)base;
    if (link->output == OUTPUT_SHUT)
        return;
    link->cut = calloc(1, sizeof *link->cut);
    if (link->cut)
        failure_keep_first(link->cut, status);
    errno = ECONNABORTED;
    stop_writing(link);
}

/* A TLS record of which any byte is missing is lost whole. */
static size_t tcp_link_backlog(const struct link *base)
{
    const struct tcp_link *link = (const struct tcp_link *)base;
    int unacknowledged;
    if (ioctl(link->stream.socket, SIOCOUTQ, &unacknowledged) != 0)
        return SIZE_MAX;
    return unacknowledged + (unacknowledged && link->stream.tls ? TLS_RECORD_BYTES : 0);
}

/* With input unread, closing would reset the connection and discard what the kernel has yet to
 * send. */
static void discard_input(int socket)
{
    char bin[16384];
    int unread = 0;
    ioctl(socket, FIONREAD, &unread);
    for (ssize_t got; unread > 0 && (got = recv(socket, bin, sizeof bin, MSG_TRUNC)) > 0;)
        unread -= (int)got;
}

static void tcp_link_close(struct link *base)
{
    struct tcp_link *link = (struct tcp_link *)base;
    set_output(link, OUTPUT_SHUT);
    if (link->stream.socket >= 0)
        discard_input(link->stream.socket);
    socket_drop_stream(link->endpoint->epoll, &link->stream);
    put_queue_clear(&link->queue);
    LIST_REMOVE(link, among_all);
    free(link->cut);
    free(link);
}

const struct transport transport_tcp = {
    .name = "Socket",
    .list = interfaces_list,
    .open = tcp_open,
    .close = tcp_close,
    .link_open = tcp_link_open,
    .link_start = tcp_link_start,
    .link_cut = tcp_link_cut,
    .link_backlog = tcp_link_backlog,
    .link_close = tcp_link_close,
    .put = tcp_put,
    .progress = tcp_progress,
};
