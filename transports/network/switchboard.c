#include "transports/network/switchboard.h"

#include "src/base/clock.h"
#include "src/base/log.h"
#include "transports/network/sockets.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A rank that is dropped for its silence, having been stopped at a bad moment, dials again. */
enum { SILENCE_MS = 10000, ROOM_FOR_STRANGERS = 32, EVENTS_AT_ONCE = 64 };

_Static_assert((size_t)FAILURE_BYTES <= CARD_BYTES, "a refusal's text must fit in a card");

static bool keep_spare(struct switchboard *board)
{
    if (board->spare < 0)
        board->spare = fcntl(board->epoll, F_DUPFD_CLOEXEC, 0);
    return board->spare >= 0;
}

/* The peer in hand has been counted, and this rank has not. */
static enum status run_short(const struct switchboard *board, const char *action)
{
    return socket_shortage(action, board->ranks - board->peers);
}

enum status switchboard_check_room(struct switchboard *board)
{
    return keep_spare(board) ? STATUS_OK : run_short(board, "take a call from another rank");
}

static enum status add_listener(struct switchboard *board, struct outlet outlet)
{
    int listener;
    enum status status = wire_listen(&outlet.address, &board->guard, &listener);
    if (listener < 0)
        return run_short(board, "listen for other ranks");
    if (status == STATUS_OK)
        status = socket_watch(board->epoll, EPOLL_CTL_ADD, listener, EPOLLIN, NULL);
    if (status != STATUS_OK) {
        close(listener);
        return status;
    }
    board->listeners[board->address.count] = listener;
    board->address.listeners[board->address.count++] = outlet;
    return STATUS_OK;
}

enum status switchboard_open(struct switchboard *board)
{
    struct network_address wanted = board->address;
    board->address.count = 0;
    board->spare = -1;
    board->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (board->epoll < 0 || !keep_spare(board))
        return run_short(board, "listen for other ranks");
    TRY(random_fill(&board->address.number, sizeof board->address.number));
    TRY(add_listener(board, wanted.listeners[0]));
    bool hushed = failure_hush(true);
    for (uint32_t place = 1; place < wanted.count; place++)
        add_listener(board, wanted.listeners[place]);
    failure_hush(hushed);
    return STATUS_OK;
}

struct stream switchboard_hand_over(struct switchboard *board, struct call *call)
{
    struct stream stream = call->stream;
    epoll_ctl(board->epoll, EPOLL_CTL_DEL, stream.socket, NULL);
    free(call);
    return stream;
}

void switchboard_hang_up(struct switchboard *board, struct call *call)
{
    if (!call)
        return;
    socket_drop_stream(board->epoll, &call->stream);
    free(call);
    keep_spare(board);
}

static void unlist(struct switchboard *board, const struct call *call)
{
    struct call **place = &board->unknown;
    while (*place != call)
        place = &(*place)->next_unknown;
    *place = call->next_unknown;
}

static void dismiss(struct switchboard *board, struct call *call)
{
    struct address_text own = address_show(&board->address.listeners[0].address);
    if (stream_fault(call->error))
        log_once(LOG_WARNING, "Dropped a caller at %s. %s", own.text, stream_fault(call->error));
    else if (call->heard > 0 || !call->error) /* a rank hangs up unheard when two calls cross */
        log_once(LOG_INFO, "Dropped a caller at %s that had not greeted as a rank of this job.",
                 own.text);
    unlist(board, call);
    switchboard_hang_up(board, call);
}

static void dismiss_older(struct switchboard *board, int64_t ms)
{
    while (board->unknown && board->unknown->began_ms < ms)
        dismiss(board, board->unknown);
}

static void enlist(struct switchboard *board, struct call *call)
{
    uint32_t count = 0;
    struct call **end = &board->unknown;
    for (; *end; end = &(*end)->next_unknown)
        count++;
    *end = call;
    call->began_ms = now_ms();
    if (count > ROOM_FOR_STRANGERS && count - ROOM_FOR_STRANGERS >= board->ranks)
        dismiss(board, board->unknown);
}

void switchboard_close(struct switchboard *board)
{
    dismiss_older(board, INT64_MAX);
    for (uint32_t place = 0; place < board->address.count; place++)
        socket_drop(board->epoll, board->listeners[place]);
    if (board->spare >= 0)
        close(board->spare);
    if (board->epoll >= 0)
        close(board->epoll);
    guard_wipe(&board->guard);
}

/* A socket's buffer, which is empty so far, takes a greeting whole. */
static bool say(struct stream stream, struct greeting *greeting)
{
    errno = ENOBUFS;
    return stream_send(stream, &(struct iovec){greeting, sizeof *greeting}, 1) == sizeof *greeting;
}

static void write_greeting(const struct switchboard *board, uint32_t peer,
                           const struct offer *offer, struct greeting *greeting)
{
    memset(greeting, 0, sizeof *greeting);
    greeting->token = board->token;
    greeting->from = board->rank;
    greeting->to = peer;
    memcpy(&greeting->offer, offer, offsetof(struct offer, card));
    greeting->offer.card.bytes = offer->card.bytes;
    memcpy(greeting->offer.card.data, offer->card.data, offer->card.bytes);
}

bool switchboard_answer(const struct switchboard *board, struct stream stream, uint32_t peer,
                        const struct offer *offer)
{
    struct greeting greeting;
    write_greeting(board, peer, offer, &greeting);
    return say(stream, &greeting);
}

/* Takes the socket, whatever comes of it. */
static enum status call_open(struct switchboard *board, int socket, uint64_t callee, bool outgoing,
                             struct call **opened)
{
    struct door door = {&board->guard, board->token, DOOR_NETWORK, callee};
    struct stream stream = stream_open(socket, &door, outgoing);
    struct call *call = stream.socket < 0 ? NULL : calloc(1, sizeof *call);
    enum status status = call ? socket_watch(board->epoll, EPOLL_CTL_ADD, socket,
                                             outgoing ? EPOLLOUT : EPOLLIN, call)
                              : fail_out_of_memory();
    if (status != STATUS_OK) {
        stream_hang_up(&stream);
        free(call);
        return status;
    }
    socket_prepare(socket);
    call->stream = stream;
    call->outgoing = outgoing;
    *opened = call;
    return STATUS_OK;
}

/* A link-local address came with the number that its own host gives the interface. */
static union address localize(const struct switchboard *board, union address address)
{
    const union address *own = &board->address.listeners[0].address;
    if (address.any.sa_family != AF_INET6 || own->any.sa_family != AF_INET6 ||
        own->v6.sin6_scope_id == 0)
        return address_localize(address);
    address.v6.sin6_scope_id = own->v6.sin6_scope_id;
    return address;
}

enum status switchboard_dial(struct switchboard *board, uint32_t peer,
                             const struct network_address *callee, uint32_t place,
                             const struct offer *offer, struct call **call)
{
    enum { KIND = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };
    union address address = localize(board, callee->listeners[place].address);
    int line = socket(address.any.sa_family, KIND, 0);
    if (line < 0 && errno == EAFNOSUPPORT) /* connect will say the same, of this address alone */
        line = socket(board->address.listeners[0].address.any.sa_family, KIND, 0);
    if (line < 0)
        return run_short(board, "call another rank");
    int error = connect(line, &address.any, address_length(&address)) == 0 ? 0 : errno;

    /* If connect failed at once, epoll reports the socket as hung up. */
    TRY(call_open(board, line, callee->number, true, call));
    (*call)->peer = peer;
    (*call)->error = error == EINPROGRESS ? 0 : error;
    write_greeting(board, peer, offer, &(*call)->greeting);
    return STATUS_OK;
}

static bool is_for_us(const struct switchboard *board, const struct call *call)
{
    const struct greeting *greeting = &call->greeting;
    return tokens_equal(greeting->token, board->token) && greeting->to == board->rank &&
           greeting->from < board->ranks && greeting->offer.card.bytes <= CARD_BYTES &&
           (!call->outgoing || greeting->from == call->peer);
}

/* Returns whether the call has come to a greeting or an error. It reads nothing past the greeting,
 * since that is the transport's. */
static bool hear(const struct switchboard *board, struct call *call)
{
    struct iovec rest = {(char *)&call->greeting + call->heard,
                         sizeof call->greeting - call->heard};
    ssize_t got = stream_receive(call->stream, &rest, 1);
    if (got < 0 && socket_is_busy())
        return false;
    if (got <= 0) {
        call->error = got < 0 ? errno : ECONNRESET;
        return true;
    }
    call->heard += got;
    if (call->heard < sizeof call->greeting)
        return false;
    call->error = is_for_us(board, call) ? 0 : EPROTO;
    return true;
}

static bool attend_outgoing(struct switchboard *board, struct call *call)
{
    if (call->error)
        return true;
    if (call->spoken)
        return hear(board, call);
    call->spoken = true;
    if (!say(call->stream, &call->greeting) ||
        socket_watch(board->epoll, EPOLL_CTL_MOD, call->stream.socket, EPOLLIN, call) != STATUS_OK)
        call->error = errno;
    return call->error;
}

static bool attend_incoming(struct switchboard *board, struct call *call)
{
    if (!hear(board, call))
        return false;
    if (call->error) {
        dismiss(board, call);
        return false;
    }
    unlist(board, call);
    call->peer = call->greeting.from;
    return true;
}

/* Frees a descriptor, at the cost of the spare or else of the oldest unknown caller. */
static void make_room(struct switchboard *board)
{
    if (board->spare >= 0) {
        close(board->spare);
        board->spare = -1;
    } else if (board->unknown) {
        dismiss(board, board->unknown);
    } else {
        log_once(LOG_WARNING, "A call from another rank is waiting for a free descriptor. Raise "
                              "`ulimit -n`.");
    }
}

static int accept_call(const struct switchboard *board)
{
    int socket = -1;
    for (uint32_t place = 0; socket < 0 && place < board->address.count; place++)
        socket = accept4(board->listeners[place], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    return socket;
}

static struct call *pick_up(struct switchboard *board)
{
    int socket = accept_call(board);
    if (socket < 0 && (errno == EMFILE || errno == ENFILE)) {
        make_room(board);
        socket = accept_call(board);
    }
    struct call *call;
    if (socket < 0 || call_open(board, socket, board->address.number, false, &call) != STATUS_OK)
        return NULL;
    enlist(board, call);
    return call;
}

/* Events are fetched one at a time, since attending to one call can free another. */
struct call *switchboard_next(struct switchboard *board)
{
    for (int i = 0; i < EVENTS_AT_ONCE; i++) {
        struct epoll_event event;
        if (epoll_wait(board->epoll, &event, 1, 0) != 1) {
            dismiss_older(board, now_ms() - SILENCE_MS);
            break;
        }
        struct call *call = event.data.ptr ? event.data.ptr : pick_up(board);
        if (call && (call->outgoing ? attend_outgoing(board, call) : attend_incoming(board, call)))
            return call;
    }
    return NULL;
}
