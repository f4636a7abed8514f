#include "perf/harness/link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perf/harness/clock.h"

enum {
    POLL_MILLISECONDS = 100,
    CONNECT_SECONDS = 4,
    STALL_SECONDS = 10, /* in the middle of a message */
    PROBE_SECONDS = 5,
    PROBES = 5, /* a host that leaves so many unanswered is gone */
};

bool address_parse(const char *text, struct address *address)
{
    bool bracketed = *text == '[';
    const char *host = text + bracketed, *rest = strchr(text, bracketed ? ']' : ':');
    char *end;

    if (bracketed && !rest)
        return false;
    if (!rest || (*rest == ':' && strchr(rest + 1, ':')))
        rest = text + strlen(text);
    size_t length = rest - host;
    if (length == 0 || length >= sizeof address->host)
        return false;
    *address = (struct address){.port = 0};
    memcpy(address->host, host, length);
    rest += *rest == ']';
    if (*rest != ':')
        return !*rest;
    long port = strtol(rest + 1, &end, 10);
    address->port = (int)port;
    return !*end && port > 0 && port <= 65535;
}

bool address_is_loopback(const struct address *address)
{
    struct in_addr v4;

    return !strcmp(address->host, "localhost") || !strcmp(address->host, "::1") ||
           (inet_pton(AF_INET, address->host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127);
}

static int resolve(const char *host, int port, struct addrinfo **found)
{
    char service[16];

    snprintf(service, sizeof service, "%d", port);
    return getaddrinfo(strcmp(host, "localhost") ? host : "127.0.0.1", service,
                       &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
}

static void set_option(int link, int level, int name, int value)
{
    setsockopt(link, level, name, &value, sizeof value);
}

static void set_patience(int link, int name, int seconds)
{
    setsockopt(link, SOL_SOCKET, name, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

/* A host that loses power closes nothing, so the kernel is told to probe. */
static int tuned(int link)
{
    set_option(link, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(link, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(link, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS);
    set_option(link, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
    set_option(link, IPPROTO_TCP, TCP_USER_TIMEOUT, 1000 * PROBE_SECONDS * (PROBES + 1));
    set_patience(link, SO_RCVTIMEO, STALL_SECONDS);
    set_patience(link, SO_SNDTIMEO, 0);
    return link;
}

static int discard(int link)
{
    int error = errno;
    close(link);
    errno = error;
    return -1;
}

static int listen_on(const char *host, int *port)
{
    struct addrinfo *found;
    struct sockaddr_in6 bound = {0}; /* an IPv4 address has its port in the same place */

    errno = EADDRNOTAVAIL;
    if (resolve(host, *port, &found))
        return -1;
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0) {
        set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
        /* The kernel keeps callers until they speak, so a slow task needs no seat in the lobby. */
        set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, STALL_SECONDS);
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        if (bind(listener, found->ai_addr, found->ai_addrlen) || listen(listener, SOMAXCONN) ||
            getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}))
            listener = discard(listener);
        else
            *port = ntohs(bound.sin6_port);
    }
    freeaddrinfo(found);
    return listener;
}

int link_listen(struct address *address)
{
    if (address_is_loopback(address))
        return listen_on(address->host, &address->port);
    int listener = listen_on("::", &address->port);
    return listener >= 0 || errno == EADDRINUSE ? listener : listen_on("0.0.0.0", &address->port);
}

static void find_peer(int link, struct address *peer)
{
    static const char mapped[] = "::ffff:";
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    char host[sizeof peer->host] = "";

    if (getpeername(link, (struct sockaddr *)&from, &size) == 0)
        getnameinfo((struct sockaddr *)&from, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    bool is_v4 = !strncmp(host, mapped, strlen(mapped));
    snprintf(peer->host, sizeof peer->host, "%s", is_v4 ? host + strlen(mapped) : host);
}

static int unseat(struct lobby *lobby, int seat)
{
    int link = lobby->links[seat];

    memmove(lobby->links + seat, lobby->links + seat + 1, (--lobby->count - seat) * sizeof link);
    return link;
}

/* Its link polls as ready only once all `bytes` have come, or never will. */
static void seat_newcomer(struct lobby *lobby, size_t bytes)
{
    int link = accept4(lobby->listener, NULL, NULL, SOCK_CLOEXEC);

    if (link < 0)
        return;
    if (lobby->count == LOBBY_SEATS)
        close(unseat(lobby, 0));
    set_option(link, SOL_SOCKET, SO_RCVLOWAT, (int)bytes);
    lobby->links[lobby->count++] = link;
}

int lobby_next(struct lobby *lobby, double deadline, void *words, size_t bytes,
               struct address *peer)
{
    while (clock_seconds() < deadline) {
        struct pollfd sources[LOBBY_SEATS + 1];
        int seat = 0;

        for (int i = 0; i <= lobby->count; i++)
            sources[i] =
                (struct pollfd){i < lobby->count ? lobby->links[i] : lobby->listener, POLLIN, 0};
        if (poll(sources, lobby->count + 1, POLL_MILLISECONDS) <= 0)
            continue;
        while (seat < lobby->count && !sources[seat].revents)
            seat++;
        if (seat == lobby->count) {
            seat_newcomer(lobby, bytes);
            continue;
        }
        int link = unseat(lobby, seat);
        if (recv(link, words, bytes, MSG_DONTWAIT) == (ssize_t)bytes) {
            set_option(link, SOL_SOCKET, SO_RCVLOWAT, 1);
            find_peer(link, peer);
            return tuned(link);
        }
        close(link);
    }
    return -1;
}

void lobby_close(struct lobby *lobby)
{
    while (lobby->count > 0)
        close(unseat(lobby, 0));
    close(lobby->listener);
}

/* Probes begin after the words: newer Linux kernels take none on a deferred call once they have
 * answered a probe of it. */
int link_connect(const struct address *address, const void *words, size_t bytes,
                 const char **problem)
{
    struct addrinfo *found;
    int link = -1, error = resolve(address->host, address->port, &found);

    if (error) {
        *problem = gai_strerror(error);
        return -1;
    }
    for (const struct addrinfo *to = found; to && link < 0; to = to->ai_next) {
        link = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (link >= 0) {
            set_patience(link, SO_SNDTIMEO, CONNECT_SECONDS);
            if (connect(link, to->ai_addr, to->ai_addrlen) || !link_send(link, words, bytes))
                link = discard(link);
        }
        if (link < 0)
            *problem = strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
    }
    freeaddrinfo(found);
    return link < 0 ? -1 : tuned(link);
}

bool link_wait(int link, double deadline)
{
    struct pollfd source = {link, POLLIN, 0};

    do {
        if (poll(&source, 1, (int)(1000 * fmin(fmax(deadline - clock_seconds(), 0), 60))) > 0)
            return true;
    } while (clock_seconds() < deadline);
    return false;
}

bool link_send(int link, const void *data, size_t bytes)
{
    return send(link, data, bytes, MSG_NOSIGNAL) == (ssize_t)bytes;
}

bool link_receive(int link, void *data, size_t bytes)
{
    return recv(link, data, bytes, MSG_WAITALL) == (ssize_t)bytes;
}
