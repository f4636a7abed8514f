#include "transports/network/sockets.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/resource.h>

static void set(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

/* The peer's kernel answers the probes, so a process that is merely stopped passes them. */
void socket_prepare(int socket)
{
    enum {
        QUIET_SECONDS = 30,
        PROBE_SECONDS = 10,
        PROBES = (HOST_GONE_MS / 1000 - QUIET_SECONDS) / PROBE_SECONDS
    };
    set(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set(socket, IPPROTO_TCP, TCP_KEEPIDLE, QUIET_SECONDS);
    set(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
    set(socket, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
    set(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_limit_silence(int socket, int ms)
{
    set(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, ms);
}

enum status socket_watch(int epoll, int operation, int socket, uint32_t events, void *owner)
{
    struct epoll_event event = {.events = events, .data.ptr = owner};
    if (epoll_ctl(epoll, operation, socket, &event) != 0)
        return socket_failure("watch a socket");
    return STATUS_OK;
}

void socket_drop(int epoll, int socket)
{
    socket_drop_stream(epoll, &(struct stream){socket, NULL});
}

void socket_drop_stream(int epoll, struct stream *stream)
{
    if (stream->socket >= 0)
        epoll_ctl(epoll, EPOLL_CTL_DEL, stream->socket, NULL);
    stream_hang_up(stream);
}

union address socket_source(int socket)
{
    union address address;
    memset(&address, 0, sizeof address);
    getpeername(socket, &address.any, &(socklen_t){sizeof address});
    return address;
}

struct address_text socket_peer(int socket)
{
    union address address = socket_source(socket);
    if (address.any.sa_family == AF_UNSPEC)
        return (struct address_text){"an unknown address"};
    return address_show(&address);
}

enum status socket_shortage(const char *action, uint32_t wanted)
{
    struct rlimit limit;
    if (errno != EMFILE || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return fail_to(action);
    return fail(STATUS_SYSTEM,
                "Cannot %s: all %llu descriptors that this process may have are in use, and it "
                "needs %llu or more: at least one for each peer and NIC. Raise `ulimit -n`.",
                action, (unsigned long long)limit.rlim_cur,
                (unsigned long long)limit.rlim_cur + wanted);
}

enum status socket_failure(const char *action)
{
    return socket_shortage(action, 1);
}

enum status socket_lost(uint32_t peer, const struct address_text *address, int error)
{
    if (error == 0 || error == ECONNRESET || error == EPIPE)
        return fail(STATUS_REMOTE,
                    "Rank %u at %s closed its connection: it has ended, failed or left the "
                    "communicator. See its log.",
                    peer, address->text);
    if (stream_fault(error))
        return fail(STATUS_REMOTE, "The connection to rank %u at %s failed. %s", peer,
                    address->text, stream_fault(error));
    errno = error;
    return fail(STATUS_REMOTE,
                "The connection to rank %u at %s broke: %m. Check its host and the network.", peer,
                address->text);
}
