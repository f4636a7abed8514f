#include "tests/fuzz/stage.h"

#include "src/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_SPEECHES = 12,
    MOST_SOCKETS = 256,
    LONGEST_SPEECH = 1 << 16, /* which a socket's buffer holds */
    IDLE_POLL_MS = 1000,

    /* A root with no deadline would wait for ever, so after this many it runs out of descriptors.
     */
    VAIN_ACCEPTS = 8,
};

static struct stage {
    struct speech {
        const uint8_t *words; /* NULL once it has been given */
        size_t bytes;
        unsigned manners;
    } speeches[MOST_SPEECHES];
    struct pair {
        int near, far;
    } pairs[MOST_SOCKETS];
    unsigned speech_count, pair_count, vain_accepts;
    int first_peers[2]; /* by manner: the far end, or 0 */
    int64_t ms;
} stage;

void stage_open(const uint8_t *speeches, size_t bytes)
{
    stage = (struct stage){.ms = 1000};
    while (bytes > 0 && stage.speech_count < MOST_SPEECHES) {
        const uint8_t *cue = memmem(speeches + 1, bytes - 1, CUE, strlen(CUE));
        size_t length = cue ? (size_t)(cue - speeches) : bytes;
        if (length <= LONGEST_SPEECH)
            stage.speeches[stage.speech_count++] =
                (struct speech){speeches + 1, length - 1, *speeches};
        length += cue ? strlen(CUE) : 0;
        speeches += length;
        bytes -= length;
    }
}

__typeof__(poll) __real_poll;

void stage_close(void)
{
    for (unsigned i = 0; i < stage.pair_count; i++) {
        struct pollfd far = {stage.pairs[i].far, POLLRDHUP, 0};
        insist(__real_poll(&far, 1, 0) == 1 && far.revents & POLLRDHUP);
        close(far.fd);
    }
}

void stage_pass_time(int64_t ms)
{
    stage.ms += ms;
}

union address stage_address(void)
{
    return (union address){.v4 = {AF_INET, htons(1), {htonl(INADDR_LOOPBACK)}}};
}

size_t stage_overhear(enum manner manner, void *words, size_t capacity)
{
    ssize_t bytes =
        stage.first_peers[manner] ? recv(stage.first_peers[manner], words, capacity, 0) : 0;
    return bytes < 0 ? 0 : bytes;
}

static int far_end(int near)
{
    unsigned i = stage.pair_count;
    while (stage.pairs[--i].near != near)
        continue;
    return stage.pairs[i].far;
}

static struct speech *next_speech(enum manner manner)
{
    for (struct speech *each = stage.speeches; each < stage.speeches + stage.speech_count; each++)
        if (each->words && (each->manners & ANSWERS) == manner)
            return each;
    return NULL;
}

static void give(struct speech *speech, int near)
{
    if (!speech)
        return;
    insist(write(far_end(near), speech->words, speech->bytes) == (ssize_t)speech->bytes);
    if (speech->manners & HANGS_UP)
        shutdown(far_end(near), SHUT_WR);
    speech->words = NULL;
}

static void meet(enum manner manner, int near)
{
    if (!stage.first_peers[manner])
        stage.first_peers[manner] = far_end(near);
    give(next_speech(manner), near);
}

/* ---- In place of the system's ---- */

#define STAND_IN(result, name, ...)    \
    result __wrap_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)
#define UNUSED __attribute__((unused))

/* It is a stream whatever was asked for, and so refuses to send to an address. */
STAND_IN(int, socket, int family UNUSED, int type UNUSED, int protocol UNUSED)
{
    int ends[2];
    errno = EMFILE;
    if (stage.pair_count == MOST_SOCKETS ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return -1;
    stage.pairs[stage.pair_count++] = (struct pair){ends[0], ends[1]};
    return ends[0];
}

STAND_IN(int, connect, int socket, const struct sockaddr *address UNUSED, socklen_t length UNUSED)
{
    meet(ANSWERS, socket);
    return 0;
}

STAND_IN(int, bind, int socket, const struct sockaddr *address, socklen_t length UNUSED)
{
    struct speech *parcels = address->sa_family == AF_UNIX ? next_speech(ANSWERS) : NULL;
    if (parcels)
        parcels->manners &= ~HANGS_UP; /* datagrams have no end */
    give(parcels, socket);
    return 0;
}

/* A listener stays readable until it is found to have no caller. */
STAND_IN(int, listen, int socket, int backlog UNUSED)
{
    return write(far_end(socket), "", 1) == 1 ? 0 : -1;
}

STAND_IN(int, accept4, int listener, struct sockaddr *address UNUSED, socklen_t *length UNUSED,
         int flags UNUSED)
{
    if (!next_speech(CALLS)) {
        recv(listener, &(char){0}, 1, 0);
        errno = ++stage.vain_accepts > VAIN_ACCEPTS ? EMFILE : EAGAIN;
        return -1;
    }
    int socket = __wrap_socket(0, 0, 0);
    if (socket >= 0)
        meet(CALLS, socket);
    return socket;
}

STAND_IN(int, getsockname, int socket UNUSED, struct sockaddr *address, socklen_t *length)
{
    union address own = stage_address();
    own.v4.sin_port = htons(1 + stage.pair_count);
    *length = sizeof own.v4;
    memcpy(address, &own, *length);
    return 0;
}

STAND_IN(int, poll, struct pollfd *sockets, nfds_t count, int ms UNUSED)
{
    int ready = __real_poll(sockets, count, 0);
    stage_pass_time(ready > 0 ? 1 : IDLE_POLL_MS);
    return ready;
}

/* Only the library calls this. libFuzzer keeps the real time. */
STAND_IN(int, clock_gettime, clockid_t clock UNUSED, struct timespec *now)
{
    *now = (struct timespec){stage.ms / 1000, stage.ms % 1000 * 1000000};
    return 0;
}

STAND_IN(int, getentropy, void *buffer, size_t bytes)
{
    memset(buffer, 0, bytes);
    return 0;
}

STAND_IN(enum status, thread_start, void *(*body)(void *), void *argument, pthread_t *joinable)
{
    insist(!joinable);
    body(argument);
    return STATUS_OK;
}
