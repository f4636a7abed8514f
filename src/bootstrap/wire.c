#include "src/bootstrap/wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum status random_fill(void *buffer, size_t bytes)
{
    if (getentropy(buffer, bytes) != 0)
        return fail(STATUS_SYSTEM, "The kernel gave no random bytes: %m.");
    return STATUS_OK;
}

/* FNV-1a. */
uint64_t digest_of(const void *data, size_t bytes)
{
    uint64_t digest = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return digest;
}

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

enum status wire_listen(union address *address, int *listener)
{
    socklen_t length = address_length(address);
    bool fixed = address_port(address) != 0;
    *address = address_localize(*address);
    *listener = open_socket(address);
    /* The connections of the last rendezvous on this port may linger. */
    if (*listener >= 0 && fixed)
        set_option(*listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (*listener < 0 || bind(*listener, &address->any, length) != 0 ||
        listen(*listener, WIRE_MAX_RANKS) != 0 ||
        getsockname(*listener, &address->any, &length) != 0)
        return fail(STATUS_SYSTEM, "Cannot listen on %s: %m. %s", address_show(address).text,
                    errno == EMFILE ? "Raise `ulimit -n`."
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

int wire_dial(const union address *address)
{
    union address callee = address_localize(*address);
    int connection = open_socket(&callee);
    if (connection < 0)
        return -1;
    wire_configure(connection);
    /* So that the port which this takes can still become a fixed root's. */
    set_option(connection, SOL_SOCKET, SO_REUSEADDR, 1);
    if ((connect(connection, &callee.any, address_length(&callee)) != 0 && errno != EINPROGRESS) ||
        calls_itself(connection, &callee))
        wire_hang_up(&connection);
    return connection;
}

void wire_configure(int socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 9);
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
static bool await(int socket, short event, struct patience patience)
{
    return errno == EAGAIN && patience_poll(patience, &(struct pollfd){socket, event, 0}, 1);
}

static bool send_with(int socket, const void *data, size_t bytes, int flags,
                      struct patience patience)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t sent = send(socket, (const char *)data + done, bytes - done, flags | MSG_NOSIGNAL);
        if (sent < 0 && !await(socket, POLLOUT, patience))
            return false;
        done += sent < 0 ? 0 : sent;
    }
    return true;
}

bool wire_send(int socket, const void *data, size_t bytes, struct patience patience)
{
    return send_with(socket, data, bytes, 0, patience);
}

bool wire_receive(int socket, void *data, size_t bytes, struct patience patience)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t received = recv(socket, (char *)data + done, bytes - done, 0);
        if (received == 0)
            errno = ECONNRESET;
        if (received <= 0 && !await(socket, POLLIN, patience))
            return false;
        done += received < 0 ? 0 : received;
    }
    return true;
}

static bool send_frame(int socket, struct frame frame, const void *data, struct patience patience)
{
    return send_with(socket, &frame, sizeof frame, frame.bytes ? MSG_MORE : 0, patience) &&
           wire_send(socket, data, frame.bytes, patience);
}

bool wire_send_frame(int socket, const void *data, size_t bytes, struct patience patience)
{
    return send_frame(socket, (struct frame){STATUS_OK, bytes}, data, patience);
}

void wire_send_failure(int socket, const struct failure *failure)
{
    struct frame frame = {failure->status, strlen(failure->text)};
    if (socket >= 0)
        send_frame(socket, frame, failure->text, patience_of(1));
}

bool wire_receive_frame(int socket, uint32_t *bytes, struct failure *failure,
                        struct patience patience)
{
    struct frame frame;
    *failure = (struct failure){0};
    if (!wire_receive(socket, &frame, sizeof frame, patience))
        return false;
    *bytes = frame.bytes;
    if (frame.status == STATUS_OK)
        return true;
    errno = EPROTO;
    if (frame.bytes >= FAILURE_BYTES || frame.status > STATUS_TIMEOUT ||
        !wire_receive(socket, failure->text, frame.bytes, patience))
        return false;
    failure->status = frame.status;
    return true;
}
