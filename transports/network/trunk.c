/* Frames over a stream: each is a header, and then its data. The thread at work may be any
 * network's, so a failure is only noted here, as the ending of circuits. */
#include "transports/network/trunk.h"

#include "src/base/portable.h"
#include "transports/network/sockets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { FRAMES_AT_ONCE = 128, EVENTS_AT_ONCE = 64, READS_AT_ONCE = 8 };

/* ---- News ---- */

void circuit_list(struct circuit *circuit)
{
    if (circuit->is_listed || !circuit->subscriber || (!circuit->news.count && !circuit->ending))
        return;
    TAILQ_INSERT_TAIL(&circuit->subscriber->with_news, circuit, with_news);
    circuit->is_listed = true;
}

static void end_circuit(struct circuit *circuit, int ending)
{
    if (circuit->ending)
        return;
    circuit->ending = ending;
    circuit_list(circuit);
}

static void tell(struct circuit *circuit, struct put news)
{
    if (circuit->ending)
        return;
    if (put_queue_push(&circuit->news, &news) != STATUS_OK)
        circuit->ending = ENOMEM;
    circuit_list(circuit);
}

static void note_movement(const struct circuit *circuit)
{
    if (circuit && circuit->subscriber)
        circuit->subscriber->has_moved = true;
}

/* ---- Sending ---- */

static void set_output(struct trunk *trunk, int output)
{
    struct hub *hub = trunk->hub;
    if (trunk->output == OUTPUT_READY) {
        TAILQ_REMOVE(&hub->ready, trunk, among_ready);
        hub->ready_count--;
    }
    trunk->output = output;
    if (trunk->output == OUTPUT_READY) {
        TAILQ_INSERT_TAIL(&hub->ready, trunk, among_ready);
        hub->ready_count++;
    }
}

void trunk_shut(struct trunk *trunk, int error)
{
    if (trunk->output == OUTPUT_SHUT)
        return;
    trunk->write_error = error;
    set_output(trunk, OUTPUT_SHUT);
    shutdown(trunk->stream.socket, SHUT_RDWR);
}

static void await_room(struct trunk *trunk, bool awaits)
{
    struct epoll_event event = {EPOLLIN | (awaits ? EPOLLOUT : 0), {.ptr = trunk}};
    set_output(trunk, awaits ? OUTPUT_FULL : OUTPUT_READY);
    if (epoll_ctl(trunk->hub->epoll, EPOLL_CTL_MOD, trunk->stream.socket, &event) != 0)
        trunk_shut(trunk, errno);
}

static size_t frame_bytes(const struct outgoing *frame)
{
    return sizeof frame->header + frame->header.bytes;
}

static void free_frame(struct outgoing *frame)
{
    if (!frame->circuit)
        free(frame->data);
    free(frame);
}

struct batch {
    struct iovec pieces[2 * FRAMES_AT_ONCE];
    size_t count, bytes;
    size_t skip; /* bytes that an earlier write took */
};

static void add_piece(struct batch *batch, void *data, size_t bytes)
{
    size_t skipped = smaller(batch->skip, bytes);
    batch->skip -= skipped;
    batch->bytes += bytes - skipped;
    if (bytes > skipped)
        batch->pieces[batch->count++] = (struct iovec){(char *)data + skipped, bytes - skipped};
}

static void gather(const struct trunk *trunk, struct batch *batch)
{
    batch->count = batch->bytes = 0;
    batch->skip = trunk->written;
    struct outgoing *frame = STAILQ_FIRST(&trunk->frames);
    for (int i = 0; frame && i < FRAMES_AT_ONCE; i++, frame = STAILQ_NEXT(frame, link)) {
        add_piece(batch, &frame->header, sizeof frame->header);
        add_piece(batch, frame->data, frame->header.bytes);
    }
}

/* The kernel has copied what it took, so the sources are free. */
static void retire(struct trunk *trunk, size_t bytes)
{
    trunk->written += bytes;
    for (struct outgoing *frame; (frame = STAILQ_FIRST(&trunk->frames));) {
        note_movement(frame->circuit);
        if (trunk->written < frame_bytes(frame))
            return;
        trunk->written -= frame_bytes(frame);
        STAILQ_REMOVE_HEAD(&trunk->frames, link);
        if (frame->circuit && frame->cookie)
            tell(frame->circuit, (struct put){.cookie = frame->cookie});
        free_frame(frame);
    }
}

static void transmit(struct trunk *trunk)
{
    struct batch batch;
    gather(trunk, &batch);
    ssize_t taken = batch.count ? stream_send(trunk->stream, batch.pieces, batch.count) : 0;
    if (taken < 0 && !socket_is_busy()) {
        trunk_shut(trunk, errno);
        return;
    }
    retire(trunk, taken < 0 ? 0 : taken);
    if (taken == (ssize_t)batch.bytes)
        set_output(trunk, STAILQ_EMPTY(&trunk->frames) ? OUTPUT_IDLE : OUTPUT_READY);
    else
        await_room(trunk, true);
}

bool trunk_queue(struct trunk *trunk, struct outgoing frame)
{
    if (trunk->output == OUTPUT_SHUT)
        return true;
    struct outgoing *queued = malloc(sizeof *queued);
    if (!queued)
        return false;
    *queued = frame;
    STAILQ_INSERT_TAIL(&trunk->frames, queued, link);
    if (trunk->output == OUTPUT_IDLE)
        set_output(trunk, OUTPUT_READY);
    return true;
}

void trunk_notify(struct trunk *trunk, uint32_t number, enum frame_kind kind)
{
    if (!trunk_queue(trunk, (struct outgoing){.header = {.circuit = number, kind}}))
        trunk_shut(trunk, ENOMEM);
    if (trunk->output == OUTPUT_READY)
        transmit(trunk);
}

static bool adopt_data(struct outgoing *frame)
{
    char *copy = malloc(larger(frame->header.bytes, 1));
    if (!copy)
        return false;
    frame->data = memcpy(copy, frame->data, frame->header.bytes);
    frame->circuit = NULL;
    return true;
}

/* A frame that has begun must end, or the other circuits would lose their place. So must those in
 * the record that TLS may have sealed. Their signals follow, so their data must be true. */
void trunk_forget_circuit(struct trunk *trunk, const struct circuit *circuit)
{
    struct outgoing *frame = STAILQ_FIRST(&trunk->frames);
    STAILQ_INIT(&trunk->frames);
    for (size_t start = 0; frame;) {
        struct outgoing *next = STAILQ_NEXT(frame, link);
        bool may_have_begun = start < trunk->written + TLS_RECORD_BYTES;
        start += frame_bytes(frame);
        if (frame->circuit == circuit && may_have_begun && !adopt_data(frame))
            trunk_shut(trunk, ENOMEM);
        if (frame->circuit == circuit)
            free(frame);
        else
            STAILQ_INSERT_TAIL(&trunk->frames, frame, link);
        frame = next;
    }
    if (trunk->addressee == circuit)
        trunk->addressee = NULL;
}

/* ---- Receiving ---- */

/* The next frame is likely to be for the same circuit, so that goes first. */
struct circuit *trunk_find_circuit(struct trunk *trunk, uint32_t number)
{
    struct circuit *circuit = LIST_FIRST(&trunk->circuits);
    while (circuit && circuit->number != number)
        circuit = LIST_NEXT(circuit, on_trunk);
    if (circuit) {
        LIST_REMOVE(circuit, on_trunk);
        LIST_INSERT_HEAD(&trunk->circuits, circuit, on_trunk);
    }
    return circuit;
}

static bool may_land(const struct circuit *circuit, const struct frame_header *header)
{
    const struct region *region = circuit->subscriber ? circuit->subscriber->region : NULL;
    return header->kind == FRAME_PUT && region && region_holds(region, header->to, header->bytes);
}

/* A caller's word that it has withdrawn a proposal may come before the callee joins, and is lost
 * then. So it is repeated. */
static void take_header(struct trunk *trunk)
{
    const struct frame_header *header = &trunk->arriving;
    struct circuit *circuit = trunk_find_circuit(trunk, header->circuit);
    trunk->addressee = NULL;
    if (!circuit && header->kind == FRAME_JOINED)
        trunk_notify(trunk, header->circuit, FRAME_CLOSED);
    if (!circuit || circuit->ending || header->kind == FRAME_JOINED)
        return;
    if (may_land(circuit, header))
        trunk->addressee = circuit;
    else
        end_circuit(circuit, header->kind == FRAME_CLOSED     ? CIRCUIT_CLOSED
                             : header->kind == FRAME_GIVEN_UP ? CIRCUIT_GIVEN_UP
                                                              : CIRCUIT_MISUSED);
}

static char *landing_place(const struct trunk *trunk)
{
    return trunk->addressee->subscriber->region->base + trunk->arriving.to;
}

static void count_data(struct trunk *trunk, size_t bytes)
{
    note_movement(trunk->addressee);
    trunk->arriving.to += bytes;
    trunk->arriving.bytes -= bytes;
    if (trunk->arriving.bytes > 0)
        return;
    if (trunk->addressee)
        tell(trunk->addressee, (struct put){.signal = trunk->arriving.signal});
    trunk->addressee = NULL;
    trunk->header_bytes = 0;
}

static void unpack(struct trunk *trunk, const char *next, const char *end)
{
    while (next < end) {
        size_t bytes = smaller(end - next, sizeof trunk->arriving - trunk->header_bytes);
        memcpy((char *)&trunk->arriving + trunk->header_bytes, next, bytes);
        trunk->header_bytes += bytes;
        next += bytes;
        if (trunk->header_bytes < sizeof trunk->arriving)
            return;
        if (bytes > 0)
            take_header(trunk);
        bytes = smaller(end - next, trunk->arriving.bytes);
        if (trunk->addressee)
            memcpy(landing_place(trunk), next, bytes);
        next += bytes;
        count_data(trunk, bytes);
    }
}

static void end_trunk(struct trunk *trunk, int error)
{
    bool is_closed = error == 0 || error == ECONNRESET || error == EPIPE;
    trunk->has_ended = true;
    trunk_shut(trunk, error);
    epoll_ctl(trunk->hub->epoll, EPOLL_CTL_DEL, trunk->stream.socket, NULL);
    struct circuit *circuit;
    LIST_FOREACH (circuit, &trunk->circuits, on_trunk)
        end_circuit(circuit, is_closed ? CIRCUIT_CLOSED : error);
}

void trunk_receive(struct trunk *trunk)
{
    char *inbox = trunk->hub->inbox;
    for (int i = 0; i < READS_AT_ONCE && !trunk->has_ended; i++) {
        struct iovec pieces[2] = {{NULL, 0}, {inbox, INBOX_BYTES}};
        if (trunk->addressee)
            pieces[0] = (struct iovec){landing_place(trunk), trunk->arriving.bytes};
        ssize_t got = stream_receive(trunk->stream, pieces, 2);
        if (got < 0 && socket_is_busy())
            return;
        if (got <= 0) {
            end_trunk(trunk, got ? errno : trunk->write_error);
            return;
        }
        size_t direct = smaller(got, pieces[0].iov_len);
        if (direct)
            count_data(trunk, direct);
        unpack(trunk, inbox, inbox + (got - direct));
        if (got - direct < INBOX_BYTES)
            return;
    }
}

/* ---- All trunks ---- */

void trunks_work(struct hub *hub)
{
    for (size_t senders = hub->ready_count; senders > 0; senders--)
        transmit(TAILQ_FIRST(&hub->ready));

    /* With one socket, reading it is as cheap as asking epoll, and saves a call per message. */
    struct trunk *first = LIST_FIRST(&hub->trunks);
    if (first && !LIST_NEXT(first, in_hub) && first->output != OUTPUT_FULL) {
        trunk_receive(first);
        return;
    }
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(hub->epoll, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        struct trunk *trunk = events[i].data.ptr;
        if (events[i].events & EPOLLOUT && trunk->output == OUTPUT_FULL)
            await_room(trunk, false);
        if (events[i].events & ~EPOLLOUT)
            trunk_receive(trunk);
    }
}

enum status trunk_open(struct hub *hub, struct stream stream, struct trunk **opened)
{
    struct trunk *trunk = calloc(1, sizeof *trunk);
    enum status status =
        trunk ? socket_watch(hub->epoll, EPOLL_CTL_ADD, stream.socket, EPOLLIN, trunk)
              : fail_out_of_memory();
    if (status != STATUS_OK) {
        stream_hang_up(&stream);
        free(trunk);
        return status;
    }
    trunk->hub = hub;
    trunk->stream = stream;
    STAILQ_INIT(&trunk->frames);
    LIST_INSERT_HEAD(&hub->trunks, trunk, in_hub);
    *opened = trunk;
    return STATUS_OK;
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

void trunk_close(struct trunk *trunk)
{
    set_output(trunk, OUTPUT_SHUT);
    discard_input(trunk->stream.socket);
    socket_drop_stream(trunk->hub->epoll, &trunk->stream);
    for (struct outgoing *frame = STAILQ_FIRST(&trunk->frames), *next; frame; frame = next) {
        next = STAILQ_NEXT(frame, link);
        free_frame(frame);
    }
    LIST_REMOVE(trunk, in_hub);
    free(trunk);
}
