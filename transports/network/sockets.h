/* What the handshake and the transports all do with the sockets between ranks. */
#ifndef TUTTI_TRANSPORTS_NETWORK_SOCKETS_H
#define TUTTI_TRANSPORTS_NETWORK_SOCKETS_H

#include "src/bootstrap/address.h"
#include "src/bootstrap/stream.h"

#include <errno.h>
#include <sys/epoll.h>

/* Turns off Nagle's delay, and has the kernel notice a host that is gone, in about so long. */
enum { HOST_GONE_MS = 90000 };
void socket_prepare(int socket);

/* Has the connection fail once what it sends has gone unacknowledged for so long. */
void socket_limit_silence(int socket, int ms);

/* Adds to an epoll set, or changes what is watched, as `operation` says. */
enum status socket_watch(int epoll, int operation, int socket, uint32_t events, void *owner);

/* Takes it out of the set and ends the connection, even if a forked child holds a copy. */
void socket_drop(int epoll, int socket);
void socket_drop_stream(int epoll, struct stream *stream);

/* The other end's address, which is all zeros if it is unknown. */
union address socket_source(int socket);
struct address_text socket_peer(int socket);

/* Fails with "Cannot `action`" and errno, and with the limit if descriptors have run out. */
enum status socket_failure(const char *action);

/* The same, where `wanted` more descriptors may be needed. */
enum status socket_shortage(const char *action, uint32_t wanted);

/* Fails for a link whose socket gave `error`, which is 0 for its end. */
enum status socket_lost(uint32_t peer, const struct address_text *address, int error);

static inline bool socket_is_busy(void)
{
    return errno == EAGAIN || errno == EINTR;
}

#endif
