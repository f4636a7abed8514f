#include "src/bootstrap/wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool tokens_equal(struct token a, struct token b)
{
    return ((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1])) == 0;
}

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

static int open_socket(const union address *address)
{
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

enum status wire_listen(union address *address, const struct guard *guard, int *listener)
{
    socklen_t length = address_length(address);
    bool fixed = address_port(address) != 0;
    *address = address_localize(*address);
    *listener = open_socket(address);
    /* The connections of the last rendezvous on this port may linger. */
    if (*listener >= 0 && fixed)
        set_option(*listener, SOL_SOCKET, SO_REUSEADDR, 1);
    /* With route_localnet, which Kubernetes may set, other hosts can reach a loopback address. */
    if (*listener >= 0 && guard->kind == GUARD_LOOPBACK)
        setsockopt(*listener, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo");
    if (*listener < 0 || bind(*listener, &address->any, length) != 0 ||
        listen(*listener, WIRE_MAX_RANKS) != 0 ||
        getsockname(*listener, &address->any, &length) != 0)
        return fail(STATUS_SYSTEM, "Cannot listen on %s: %m. %s", address_show(address).text,
                    errno_is_shortage() ? errno_remedy()
                    : fixed ? "NCCL_COMM_ID must name an address of rank 0's host, and a free port."
                            : "NCCL_SOCKET_IFNAME picks the interface.");
    return STATUS_OK;
}

/* Where nobody listens on a local port, the kernel may pick that very port for the caller. */
static bool calls_itself(int socket, const union address *callee)
{
    union address own = {0};
    getsockname(socket, &own.any, &(socklen_t){sizeof own});
    errno = ECONNREFUSED;
    return address_port(&own) == address_port(callee) && address_same_host(&own, callee);
}

struct stream wire_dial(const union address *address, const struct door *door)
{
    union address callee = address_localize(*address);
    int connection = open_socket(&callee);
    if (connection < 0)
        return NO_STREAM;
    wire_configure(connection);
    /* So that the port which this takes can still become a fixed root's. */
    set_option(connection, SOL_SOCKET, SO_REUSEADDR, 1);
    if ((connect(connection, &callee.any, address_length(&callee)) != 0 && errno != EINPROGRESS) ||
        calls_itself(connection, &callee))
        wire_hang_up(&connection);
    return stream_open(connection, door, true);
}

void wire_configure(int socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 9);
}

void wire_begin_probes(int socket)
{
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void wire_hang_up(int *socket)
{
    int error = errno;
    if (*socket >= 0) {
        shutdown(*socket, SHUT_RDWR);
        close(*socket);
    }
    *socket = -1;
    errno = error;
}

/* After a send or receive that failed: whether to try it again. */
static bool await(struct stream stream, short event, struct patience patience)
{
    return errno == EAGAIN && patience_poll(patience, &(struct pollfd){stream.socket, event, 0}, 1);
}

static void advance(struct iovec *piece, size_t bytes)
{
    if (bytes)
        *piece = (struct iovec){(char *)piece->iov_base + bytes, piece->iov_len - bytes};
}

static bool send_both(struct stream stream, struct iovec pieces[2], struct patience patience)
{
    while (pieces[0].iov_len + pieces[1].iov_len > 0) {
        ssize_t sent = stream_send(stream, pieces, 2);
        if (sent < 0 && !await(stream, POLLOUT, patience))
            return false;
        size_t taken = sent < 0 ? 0 : sent, first = smaller(taken, pieces[0].iov_len);
        advance(&pieces[0], first);
        advance(&pieces[1], taken - first);
    }
    return true;
}

bool wire_send(struct stream stream, const void *data, size_t bytes, struct patience patience)
{
    if (!send_both(stream, (struct iovec[2]){{(void *)data, bytes}}, patience))
        return false;
    wire_begin_probes(stream.socket);
    return true;
}

bool wire_flush(struct stream stream, struct patience patience)
{
    while (!stream_flush(stream))
        if (!await(stream, POLLIN, patience))
            return false;
    return true;
}

bool wire_receive(struct stream stream, void *data, size_t bytes, struct patience patience)
{
    for (struct iovec rest = {data, bytes}; rest.iov_len > 0;) {
        ssize_t received = stream_receive(stream, &rest, 1);
        if (received == 0)
            errno = ECONNRESET;
        if (received <= 0 && !await(stream, POLLIN, patience))
            return false;
        advance(&rest, received < 0 ? 0 : received);
    }
    return true;
}

static bool send_frame(struct stream stream, struct frame frame, const void *data,
                       struct patience patience)
{
    struct iovec pieces[] = {{&frame, sizeof frame}, {(void *)data, frame.bytes}};
    return send_both(stream, pieces, patience);
}

bool wire_send_frame(struct stream stream, const void *data, size_t bytes, struct patience patience)
{
    return send_frame(stream, (struct frame){STATUS_OK, bytes}, data, patience);
}

void wire_send_failure(struct stream stream, const struct failure *failure)
{
    struct frame frame = {failure->status, strlen(failure->text)};
    if (stream.socket >= 0 && wire_flush(stream, patience_of(1)))
        send_frame(stream, frame, failure->text, patience_of(1));
}

/* TLS's alert handshake_failure, which is shorter than a frame. */
static const uint8_t key_refusal[] = {21, 3, 3, 0, 2, 2, 40};

void wire_refuse_key(int socket)
{
    send(socket, key_refusal, sizeof key_refusal, MSG_NOSIGNAL);
}

bool wire_receive_frame(struct stream stream, uint32_t *bytes, struct failure *failure,
                        struct patience patience)
{
    struct frame frame = {0};
    *failure = (struct failure){0};
    if (!wire_receive(stream, &frame, sizeof frame, patience)) {
        if (memcmp(&frame, key_refusal, sizeof key_refusal) == 0)
            errno = EKEYREJECTED;
        return false;
    }
    *bytes = frame.bytes;
    if (frame.status == STATUS_OK)
        return true;
    errno = EPROTO;
    if (frame.bytes >= FAILURE_BYTES || frame.status > STATUS_TIMEOUT ||
        !wire_receive(stream, failure->text, frame.bytes, patience))
        return false;
    failure->status = frame.status;
    return true;
}
