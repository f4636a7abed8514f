/* TCP connections between the tasks of a job, over IPv4 or IPv6. */
#ifndef PERF_LINK_H
#define PERF_LINK_H

#include <stdbool.h>
#include <stddef.h>

struct address {
    char host[256]; /* a name or a number */
    int port;
};

/* Takes HOST, HOST:PORT, IPV6 and [IPV6]:PORT. The port is 0 if there is none. */
bool address_parse(const char *text, struct address *address);

/* Whether it is loopback as written. A host's own name may resolve to loopback there alone. */
bool address_is_loopback(const struct address *address);

/* Listens on `address` if that is loopback, and otherwise on its port on every interface. Fills in
 * a port of 0. Returns -1 with errno set if it fails. */
int link_listen(struct address *address);

/* Callers that have yet to say their first words. A new one displaces the oldest, so that none who
 * is silent or slow holds up another. */
enum { LOBBY_SEATS = 16 };

struct lobby {
    int listener;
    int links[LOBBY_SEATS], count; /* oldest first */
};

/* Returns the link of the next caller to have said `bytes`, or -1 at `deadline`, on clock_seconds.
 * `peer` gets the host only. */
int lobby_next(struct lobby *lobby, double deadline, void *words, size_t bytes,
               struct address *peer);
void lobby_close(struct lobby *lobby);

/* Tries once to connect and to say its first words. If it fails, returns -1 and says why. */
int link_connect(const struct address *address, const void *words, size_t bytes,
                 const char **problem);

/* Whether there is something to receive, or the link has ended, by `deadline`. */
bool link_wait(int link, double deadline);

/* Each returns false if the link has ended, or has stalled in the middle. */
bool link_send(int link, const void *data, size_t bytes);
bool link_receive(int link, void *data, size_t bytes);

#endif
