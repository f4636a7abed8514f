/* The proxy: one thread for each NIC in use, which runs the clerks of all communicators on it.
 *
 * A kernel's store cannot wake a thread. So it spins while work is outstanding and for a while
 * after, naps while a graph might bring some unannounced, and otherwise sleeps until it is woken.
 * A host rank has a thread to wait with, so for its calls that takes the clerk over.
 */
#ifndef TUTTI_TRANSPORTS_PROXY_PROXY_H
#define TUTTI_TRANSPORTS_PROXY_PROXY_H

#include "transports/proxy/clerk.h"
#include "transports/proxy/porter.h"

#include <pthread.h>
#include <sys/queue.h>

/* A clerk's place on a proxy. It stays where it is until it has left. */
struct shift {
    struct clerk *clerk;
    struct porter *porter; /* a router's, in place of a clerk */
    uint32_t spin_ms;

    /* Asked on the proxy's thread. */
    enum outlook (*outlook)(void *owner);
    void *owner;

    struct proxy *proxy;
    pthread_mutex_t duty; /* held by whoever runs the clerk or the porter */
    LIST_ENTRY(shift) link;
};

enum status proxy_join(struct shift *shift, const struct nic *nic);

/* After the outlook has changed. It never blocks, and makes no system call if the proxy is awake.
 */
void proxy_wake(const struct shift *shift);

/* Between the first and the last, the proxy leaves the clerk to the calling thread, whose failures
 * are set aside. Standing in returns whether anything moved. */
void proxy_take_over(struct shift *shift);
bool proxy_stand_in(struct shift *shift);
void proxy_hand_back(struct shift *shift);

/* It first waits a while for the peers to confirm that they have had all, and less long in a
 * `hurry`. Afterwards the clerk is the caller's again. */
void proxy_leave(struct shift *shift, bool hurry);

#endif
