#include "src/bootstrap/wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum status random_fill(void *buffer, size_t bytes)
{
    if (getentropy(buffer, bytes) != 0)
        return fail(STATUS_SYSTEM, "The kernel gave no random bytes: %m.");
    return STATUS_OK;
}

bool tokens_equal(struct token a, struct token b)
{
    return ((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1])) == 0;
}

enum status wire_listen(union address *address, int *listener)
{
    socklen_t length = address_length(address);
    *listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*listener < 0 || bind(*listener, &address->any, length) != 0 ||
        listen(*listener, SOMAXCONN) != 0 || getsockname(*listener, &address->any, &length) != 0)
        return fail(STATUS_SYSTEM,
                    "Cannot listen on %s: %m. NCCL_SOCKET_IFNAME picks the interface.",
                    address_show(address).text);
    return STATUS_OK;
}

static bool connect_to(int socket, const union address *address)
{
    while (connect(socket, &address->any, address_length(address)) != 0)
        if (errno != EINTR)
            return errno == EISCONN;
    return true;
}

int wire_call(const union address *address, const void *greeting, size_t bytes)
{
    enum { CONNECT_SECONDS = 30 };
    int connection = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    wire_configure(connection, CONNECT_SECONDS);
    if (connect_to(connection, address) && wire_send(connection, greeting, bytes))
        return connection;
    int error = errno;
    close(connection);
    errno = error;
    return -1;
}

bool wire_send(int socket, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t sent = send(socket, (const char *)data + done, bytes - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : sent;
    }
    return true;
}

bool wire_receive(int socket, void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t received = recv(socket, (char *)data + done, bytes - done, 0);
        if (received == 0)
            errno = ECONNRESET;
        if (received <= 0 && errno != EINTR)
            return false;
        done += received < 0 ? 0 : received;
    }
    return true;
}

bool wire_send_frame(int socket, enum status status, const void *data, size_t bytes)
{
    struct frame frame = {status, bytes};
    return wire_send(socket, &frame, sizeof frame) && wire_send(socket, data, bytes);
}

bool wire_receive_failure(int socket, struct frame frame, struct failure *failure)
{
    if (frame.bytes >= FAILURE_BYTES || frame.status > STATUS_TIMEOUT) {
        errno = EPROTO;
        return false;
    }
    *failure = (struct failure){.status = frame.status};
    return wire_receive(socket, failure->text, frame.bytes);
}

void wire_configure(int socket, unsigned seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}
