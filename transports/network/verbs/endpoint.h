/* The state of the verbs transport. endpoint.c opens and closes it, link.c sends, and progress.c
 * turns completions into events. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_ENDPOINT_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_ENDPOINT_H

#include "transports/network/circuit.h"
#include "transports/network/verbs/flush.h"

/* Any request can complete, asked to or not, since an error flushes them all. So the completion
 * queue has room for these and a flush, and the links share the writes however many they are. */
enum { MAX_RECEIVES = 2047, MAX_WRITES = 2047, COMPLETIONS = MAX_RECEIVES + MAX_WRITES + 1 };
enum { LINK_BUCKETS = 256 };

/* One work request. A put takes several if it is large. */
struct write {
    struct put put;
    bool signals;
};

enum link_state { LINK_SOUND, LINK_FAILED, LINK_ENDED /* `broken` has been called */ };

struct verbs_link {
    struct link base;
    struct verbs_endpoint *endpoint;
    struct queue_pair pair;
    uint64_t remote_base;
    uint32_t remote_key, max_message;

    /* A ring that grows. Each write passes these counts from right to left. */
    struct write *writes;
    uint64_t capacity;
    uint64_t reported, completed, posted, queued;

    uint32_t held_signals;
    enum link_state state;
    struct failure failure;
    bool has_carried;   /* anything, so both ends have started */
    int64_t hung_up_at; /* or 0 */
    int64_t failed_ms;
    uint64_t last_flush; /* that its writes need once it has stopped, or 0 */

    bool busy;
    TAILQ_ENTRY(verbs_link) among_busy;
    LIST_ENTRY(verbs_link) in_bucket;
};

struct arrival {
    struct verbs_link *link; /* NULL if it has closed */
    uint32_t signal;
};

struct verbs_endpoint {
    struct endpoint base;
    struct region region;
    struct network_events events;
    struct queues queues;
    struct ibv_mr *keys;
    struct flush flush;
    struct alarm alarm;
    struct failure failure; /* one that all links share */

    struct subscriber subscriber;
    int64_t watched_at;

    LIST_HEAD(, verbs_link) buckets[LINK_BUCKETS]; /* by the number of the queue pair */
    TAILQ_HEAD(, verbs_link) busy;                 /* those with something to send or to report */
    uint32_t writes_in_flight;

    /* Each signal passes these counts from right to left. Its receive is posted again only once it
     * is delivered, so the ring cannot overflow. */
    struct arrival arrivals[MAX_RECEIVES + 1];
    uint64_t delivered, visible, flushing, arrived;
    uint64_t flushes_done, flushes_posted, flushes_wanted;
    uint32_t receives_owed;
};

enum status verbs_link_open(struct endpoint *base, uint32_t peer, struct link **opened,
                            struct card *own);
enum status verbs_link_start(struct link *base, const struct card *other, struct circuit *circuit);
void verbs_link_cut(struct link *base, enum status status);
void verbs_link_close(struct link *base);
enum status verbs_put(struct link *base, const struct put *put);
bool verbs_progress(struct endpoint *base);

/* Posts as much as there is room for, and returns whether that was anything. */
bool link_post(struct verbs_link *link);

/* Stops the link, for this thread's latest failure. A later progress tells of it. */
void link_fail(struct verbs_link *link, enum status status);

/* Reads the port again if it may have changed. If it is down or has moved, its links fail. */
enum status endpoint_check_port(struct verbs_endpoint *endpoint);

enum status endpoint_post_receives(struct verbs_endpoint *endpoint);

/* Empties the completion queue into the counts, calling nobody. Returns whether it held anything.
 */
bool endpoint_collect(struct verbs_endpoint *endpoint);

static inline struct write *write_at(const struct verbs_link *link, uint64_t index)
{
    return &link->writes[index & (link->capacity - 1)];
}

static inline struct arrival *arrival_at(struct verbs_endpoint *endpoint, uint64_t index)
{
    return &endpoint->arrivals[index % (MAX_RECEIVES + 1)];
}

#endif
