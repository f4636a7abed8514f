/* A connection that is in clear or under TLS. Nothing here blocks or raises SIGPIPE, and a poll of
 * the socket tells when to call again. */
#ifndef TUTTI_BOOTSTRAP_STREAM_H
#define TUTTI_BOOTSTRAP_STREAM_H

#include "src/bootstrap/tls.h"

struct stream {
    int socket;      /* -1 if there is no stream */
    struct tls *tls; /* NULL in clear */
};

#define NO_STREAM ((struct stream){.socket = -1})

/* Takes the socket, which may still be connecting. Without memory, it gives no stream. */
struct stream stream_open(int socket, const struct door *door, bool calling);

/* Leaves no stream, and keeps errno. Only the first reaches the peer if a forked child holds a
 * copy, and only the second may be called by that child. */
void stream_hang_up(struct stream *stream);
void stream_forget(struct stream *stream);

/* As sendmsg, but bytes that were not taken must be the first to be offered again. A caller's first
 * words are taken even before the callee has answered the handshake, and go out during later calls.
 */
ssize_t stream_send(struct stream stream, const struct iovec *pieces, size_t count);

/* As recvmsg. Input could stay behind where poll does not see it, so either read to the end of what
 * the peer sent in one go, or end with a piece of TLS_RECORD_BYTES. */
ssize_t stream_receive(struct stream stream, const struct iovec *pieces, size_t count);

/* Whether the first words have gone out. If not, errno is EAGAIN while input is awaited. */
bool stream_flush(struct stream stream);

/* Whether the caller has begun a handshake with the right key, or replayed the start of one. */
bool stream_is_promising(struct stream stream);

/* The cause and remedy if `error` is one of TLS's, and otherwise NULL. Those are EKEYREJECTED for a
 * handshake that failed, and EBADMSG for anything later. */
const char *stream_fault(int error);

#endif
