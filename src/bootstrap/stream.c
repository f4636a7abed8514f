#include "src/bootstrap/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

struct stream stream_open(int socket, const struct door *door, bool calling)
{
    struct stream stream = {socket, NULL};
    if (socket < 0 || door->guard->kind != GUARD_TLS)
        return stream;
    stream.tls = tls_open(socket, door, calling);
    if (!stream.tls) {
        errno = ENOMEM;
        stream_hang_up(&stream);
    }
    return stream;
}

void stream_hang_up(struct stream *stream)
{
    int error = errno;
    if (stream->socket >= 0)
        shutdown(stream->socket, SHUT_RDWR);
    errno = error;
    stream_forget(stream);
}

void stream_forget(struct stream *stream)
{
    int error = errno;
    if (stream->tls)
        tls_close(stream->tls);
    if (stream->socket >= 0)
        close(stream->socket);
    *stream = NO_STREAM;
    errno = error;
}

ssize_t stream_send(struct stream stream, const struct iovec *pieces, size_t count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return stream.tls ? tls_send(stream.tls, pieces, count)
                      : sendmsg(stream.socket, &message, MSG_NOSIGNAL);
}

ssize_t stream_receive(struct stream stream, const struct iovec *pieces, size_t count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return stream.tls ? tls_receive(stream.tls, pieces, count)
                      : recvmsg(stream.socket, &message, 0);
}

bool stream_flush(struct stream stream)
{
    return !stream.tls || tls_shake_hands(stream.tls);
}

bool stream_is_promising(struct stream stream)
{
    return stream.tls && tls_peer_showed_key(stream.tls);
}

const char *stream_fault(int error)
{
    if (error == EKEYREJECTED)
        return "The TLS handshake failed: the other end has a different key or none, or is no rank "
               "of this job, or the handshake was altered on the way. Give all ranks copies of one "
               "key in NCCL_TUTTI_KEY_FILE.";
    if (error == EBADMSG)
        return "TLS found that data was altered on the way, and none of that was used. Check the "
               "network between the hosts, and whoever runs it.";
    return NULL;
}
