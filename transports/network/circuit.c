#include "src/base/clock.h"
#include "transports/network/sockets.h"
#include "transports/network/trunk.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

/* ---- Places on trunks, with the lock ---- */

static void attach(struct circuit *circuit, struct trunk *trunk, uint32_t number)
{
    circuit->trunk = trunk;
    circuit->number = number;
    LIST_INSERT_HEAD(&trunk->circuits, circuit, on_trunk);
}

/* The last circuit takes its trunk along, and the hang-up tells the other end. */
static void detach(struct circuit *circuit)
{
    struct trunk *trunk = circuit->trunk;
    if (trunk || circuit->is_founding)
        LIST_REMOVE(circuit, on_trunk);
    circuit->is_founding = false;
    if (!trunk)
        return;
    circuit->trunk = NULL;
    circuit->ending = 0;
    if (LIST_EMPTY(&trunk->circuits)) {
        trunk_close(trunk);
        return;
    }
    trunk_forget_circuit(trunk, circuit);
    trunk_notify(trunk, circuit->number, FRAME_CLOSED);
}

/* With a `name` of NULL, any will do. */
static struct trunk *find_trunk(const struct hub *hub, uint64_t far_hub, const uint64_t *name)
{
    struct trunk *trunk;
    LIST_FOREACH (trunk, &hub->trunks, in_hub)
        if (trunk->far_hub == far_hub && trunk->output != OUTPUT_SHUT &&
            (!name || trunk->name == *name))
            return trunk;
    return NULL;
}

static struct splice splice_of(const struct circuit *circuit)
{
    return (struct splice){circuit->hub->name,
                           circuit->trunk ? circuit->trunk->name : circuit->new_trunk,
                           circuit->number};
}

static enum status found_trunk(struct circuit *circuit, const struct splice *other,
                               struct stream stream)
{
    struct trunk *trunk;
    detach(circuit);
    TRY(trunk_open(circuit->hub, stream, &trunk));
    trunk->name = circuit->new_trunk ? circuit->new_trunk : ~other->trunk;
    trunk->far_hub = other->hub;
    trunk->next_number = circuit->new_trunk ? 1 : 2;
    attach(circuit, trunk, 0);
    return STATUS_OK;
}

/* ---- For connections ---- */

enum status circuit_open(struct hub *hub, struct circuit **circuit)
{
    *circuit = calloc(1, sizeof **circuit);
    if (!*circuit)
        return fail_out_of_memory();
    (*circuit)->hub = hub;
    return STATUS_OK;
}

void circuit_close(struct circuit *circuit)
{
    pthread_mutex_lock(&circuit->hub->lock);
    detach(circuit);
    if (circuit->is_listed)
        TAILQ_REMOVE(&circuit->subscriber->with_news, circuit, with_news);
    pthread_mutex_unlock(&circuit->hub->lock);
    put_queue_clear(&circuit->news);
    free(circuit);
}

bool hub_expects_trunk(struct hub *hub, uint64_t far_hub)
{
    int64_t since_ms = now_ms() - FOUNDING_MS;
    pthread_mutex_lock(&hub->lock);
    const struct circuit *founder = LIST_FIRST(&hub->founders);
    while (founder && founder->far_hub != far_hub)
        founder = LIST_NEXT(founder, on_trunk);
    bool expects = founder && founder->proposed_ms > since_ms && !find_trunk(hub, far_hub, NULL);
    pthread_mutex_unlock(&hub->lock);
    return expects;
}

struct splice circuit_propose(struct circuit *circuit, uint64_t far_hub)
{
    pthread_mutex_lock(&circuit->hub->lock);
    detach(circuit);
    struct trunk *trunk = find_trunk(circuit->hub, far_hub, NULL);
    if (trunk) {
        attach(circuit, trunk, trunk->next_number);
        trunk->next_number += 2;
    } else {
        circuit->is_founding = true;
        circuit->far_hub = far_hub;
        circuit->proposed_ms = now_ms();
        LIST_INSERT_HEAD(&circuit->hub->founders, circuit, on_trunk);
    }
    struct splice splice = splice_of(circuit);
    pthread_mutex_unlock(&circuit->hub->lock);
    return splice;
}

struct splice circuit_answer(struct circuit *circuit, const struct splice *proposal)
{
    struct hub *hub = circuit->hub;
    pthread_mutex_lock(&hub->lock);
    struct trunk *trunk = find_trunk(hub, proposal->hub, &(uint64_t){~proposal->trunk});
    if (trunk && !trunk_find_circuit(trunk, proposal->circuit)) {
        attach(circuit, trunk, proposal->circuit);
        trunk_notify(trunk, circuit->number, FRAME_JOINED);
    } else {
        circuit->new_trunk = hub->name + ++hub->names_given;
    }
    struct splice splice = splice_of(circuit);
    pthread_mutex_unlock(&hub->lock);
    return splice;
}

enum status circuit_settle(struct circuit *circuit, const struct splice *other,
                           struct stream stream)
{
    enum status status = STATUS_OK;
    pthread_mutex_lock(&circuit->hub->lock);
    if (circuit->trunk && circuit->trunk->name == ~other->trunk)
        stream_hang_up(&stream);
    else
        status = found_trunk(circuit, other, stream);
    pthread_mutex_unlock(&circuit->hub->lock);
    return status;
}

/* ---- For transports ---- */

void circuit_subscribe(struct circuit *circuit, struct subscriber *subscriber, struct link *link)
{
    pthread_mutex_lock(&circuit->hub->lock);
    if (!subscriber->hub)
        TAILQ_INIT(&subscriber->with_news);
    subscriber->hub = circuit->hub;
    circuit->subscriber = subscriber;
    circuit->link = link;
    link->circuit = circuit;
    circuit_list(circuit);
    pthread_mutex_unlock(&circuit->hub->lock);
}

bool subscriber_work(struct subscriber *subscriber)
{
    if (!subscriber->hub)
        return false;
    pthread_mutex_lock(&subscriber->hub->lock);
    trunks_work(subscriber->hub);
    bool has_moved = subscriber->has_moved;
    subscriber->has_moved = false;
    pthread_mutex_unlock(&subscriber->hub->lock);
    return has_moved;
}

/* Nothing lists a circuit again once it has ended. */
static struct news take_news(struct circuit *circuit)
{
    struct news news = {NEWS_END, .link = circuit->link};
    if (circuit->news.count > 0) {
        struct put put = put_queue_pop(&circuit->news);
        news = (struct news){put.cookie ? NEWS_SENT : NEWS_SIGNAL, circuit->link, put.signal,
                             put.cookie};
    }
    if (news.kind == NEWS_END || (circuit->news.count == 0 && !circuit->ending)) {
        TAILQ_REMOVE(&circuit->subscriber->with_news, circuit, with_news);
        circuit->is_listed = false;
    }
    return news;
}

bool subscriber_next(struct subscriber *subscriber, struct news *news)
{
    if (!subscriber->hub)
        return false;
    pthread_mutex_lock(&subscriber->hub->lock);
    struct circuit *circuit = TAILQ_FIRST(&subscriber->with_news);
    if (circuit)
        *news = take_news(circuit);
    pthread_mutex_unlock(&subscriber->hub->lock);
    return circuit;
}

enum status circuit_put(struct circuit *circuit, const struct put *put)
{
    struct outgoing frame = {
        .header = {put->to, put->bytes, put->signal, circuit->number, FRAME_PUT},
        put->copy ? put->copy : circuit->subscriber->region->base + put->from,
        circuit,
        put->cookie,
    };
    pthread_mutex_lock(&circuit->hub->lock);
    bool is_taken = circuit->ending || trunk_queue(circuit->trunk, frame);
    pthread_mutex_unlock(&circuit->hub->lock);
    return is_taken ? STATUS_OK : fail_out_of_memory();
}

void circuit_give_up(struct circuit *circuit)
{
    pthread_mutex_lock(&circuit->hub->lock);
    if (circuit->trunk)
        trunk_notify(circuit->trunk, circuit->number, FRAME_GIVEN_UP);
    pthread_mutex_unlock(&circuit->hub->lock);
}

void circuit_cut(struct circuit *circuit)
{
    pthread_mutex_lock(&circuit->hub->lock);
    trunk_shut(circuit->trunk, ECONNABORTED);
    pthread_mutex_unlock(&circuit->hub->lock);
}

/* A TLS record of which any byte is missing is lost whole. */
size_t circuit_backlog(const struct circuit *circuit)
{
    struct stream stream = circuit->trunk->stream;
    int unacknowledged;
    if (ioctl(stream.socket, SIOCOUTQ, &unacknowledged) != 0)
        return SIZE_MAX;
    return unacknowledged + (unacknowledged && stream.tls ? TLS_RECORD_BYTES : 0);
}

int circuit_ending(struct circuit *circuit)
{
    pthread_mutex_lock(&circuit->hub->lock);
    if (circuit->trunk && !circuit->ending)
        trunk_receive(circuit->trunk);
    int ending = circuit->ending;
    pthread_mutex_unlock(&circuit->hub->lock);
    return ending;
}

enum status circuit_explain(struct circuit *circuit)
{
    const struct link *link = circuit->link;
    int ending = circuit_ending(circuit);
    if (ending == CIRCUIT_MISUSED)
        return fail(STATUS_INTERNAL, "Rank %u at %s put data outside this rank's region.",
                    link->peer, link->address.text);
    if (ending == ENOMEM)
        return fail_out_of_memory();
    return socket_lost(link->peer, &link->address, ending > 0 ? ending : 0);
}
