/* A link comes up in three steps. The caller greets with its card. The callee starts its end and
 * answers with its own. The caller starts, and its first put, which is empty, says so. That word
 * goes through the link because the call is over by then.
 *
 * A link that fails is made again in the same way, and each end also says how many signals it has
 * heard. The other then takes that many of its puts as sent, and repeats the rest.
 *
 * Order. An end speaks only once it has closed its old link, which it does after that link's last
 * signal. From then on its NIC writes nothing for that link. So the count is final and each put
 * signals once, and no write of the old path can follow a repeat and land on a buffer that has been
 * reused. What the old path wrote of a put that it never signalled, nobody has read, and the repeat
 * overwrites it. The source is still whole, since nobody has been told `sent`.
 *
 * TCP says `sent` before a put has arrived. So its links are mended only where another interface
 * could take over, and there the puts that might still be lost are kept as copies. */
#include "transports/network/connection.h"

#include "src/base/clock.h"
#include "src/base/log.h"
#include "transports/network/sockets.h"

#include <stdlib.h>
#include <string.h>

enum { TICK_MS = 250, KNOCK_MS = 1000, TRUNK_MS = 2 };

static const struct transport *transport_of(const struct connection *connection)
{
    return connection->network->options.transport;
}

static const struct network_address *address_of(const struct connection *connection)
{
    return &connection->network->addresses[connection->peer];
}

static const char *nic_of(const struct connection *connection)
{
    return connection->network->adapters.all[connection->mooring.place].name;
}

bool connection_can_mend(const struct connection *connection)
{
    const struct transport *transport = transport_of(connection);
    return transport->link_backlog ? connection->keeps_copies : transport->link_cut != NULL;
}

static void wake_in(struct connection *connection, int64_t ms)
{
    connection->due_ms = now_ms() + ms;
    if (connection->due_ms < connection->network->due_ms)
        connection->network->due_ms = connection->due_ms;
}

/* All links tick together, since each round of ticks looks at every connection. */
static void keep_watching(struct connection *connection)
{
    if (connection->due_ms == NEVER && connection_can_mend(connection))
        wake_in(connection, TICK_MS - now_ms() % TICK_MS);
}

/* ---- Endings ---- */

static void end_as(struct connection *connection, enum stage stage)
{
    if (connection->stage < STAGE_FALLEN) {
        connection->next_to_tidy = connection->network->to_tidy;
        connection->network->to_tidy = connection;
    }
    connection->stage = stage;
    connection->due_ms = NEVER;
}

void connection_check(struct connection *connection, enum status status)
{
    if (status == STATUS_OK || connection->stage == STAGE_BROKEN)
        return;
    failure_keep_first(&connection->failure, status);
    end_as(connection, STAGE_BROKEN);
}

/* Ends this attempt. Another follows, unless time is up. */
static void fall(struct connection *connection, enum status status)
{
    struct outage *outage = &connection->outage;
    if (connection->stage >= STAGE_FALLEN)
        return;
    outage->attempt += outage->lasts && connection->stage >= STAGE_ANSWERED;
    outage_note(outage, status);
    end_as(connection, STAGE_FALLEN);
}

/* Settings that cannot work are no outage, unless it is a spare NIC that they do not suit. */
static bool may_pass(const struct connection *connection, enum status status)
{
    const struct link *link = connection->mooring.link;
    return connection_can_mend(connection) && !(link && link->beyond_repair) &&
           (status != STATUS_USAGE || connection->outage.lasts);
}

void connection_take_failure(struct connection *connection, enum status status)
{
    if (may_pass(connection, status))
        fall(connection, status);
    else
        connection_check(connection, status);
}

static void end_dials(struct connection *connection)
{
    struct switchboard *board = &connection->network->board;
    switchboard_hang_up(board, connection->dial);
    socket_drop_stream(board->epoll, &connection->crossed);
    connection->dial = NULL;
}

static void unlink_from_peer(struct connection *connection)
{
    end_dials(connection);
    adapters_unlink(&connection->network->adapters, &connection->mooring);
    connection->probing = connection->is_detoured = false;
}

void connection_close(struct connection *connection)
{
    unlink_from_peer(connection);
    copies_trim(&connection->copies, 0);
    put_queue_clear(&connection->copies.puts);
    while (connection->unsent.count > 0)
        free(put_queue_pop(&connection->unsent).copy);
    put_queue_clear(&connection->unsent);
}

/* With nothing to send it can wait for ever, and goes on calling to learn if the peer has gone. */
void connection_tidy(struct connection *connection)
{
    const struct network *network = connection->network;
    if (connection->stage == STAGE_BROKEN) {
        connection_close(connection);
        network->options.events.broken(network->options.events.context, connection->peer,
                                       failure_restore(&connection->failure));
        return;
    }
    unlink_from_peer(connection);
    connection->stage = STAGE_UNLINKED;
    connection->sent -= connection->copies.puts.count;
    wake_in(connection, outage_pause_ms(&connection->outage));
    connection_check(connection, copies_put_back(&connection->copies, &connection->unsent));
    if (connection->unsent.count > 0 && connection->outage.spent_ms >= network->patience_ms)
        connection_check(connection, outage_give_up(&connection->outage, network->options.rank,
                                                    connection->peer));
}

/* ---- Puts and signals ---- */

static void take_as_working(struct connection *connection)
{
    connection->homing_ms =
        now_ms() + outage_end(&connection->outage, &connection->network->adapters,
                              connection->mooring.place, connection->peer);
    connection->due_ms = NEVER;
    keep_watching(connection);
}

/* A path may pass an empty put and lose all others, so this ends no outage in which puts wait. */
static void take_probe(struct connection *connection)
{
    if (connection->stage == STAGE_UP &&
        (!connection->outage.lasts || connection->unsent.count == 0))
        take_as_working(connection);
}

static void trim_copies(struct connection *connection)
{
    copies_trim(&connection->copies,
                transport_of(connection)->link_backlog(connection->mooring.link));
}

/* Before its source is given back. */
static void keep_copy(struct connection *connection)
{
    struct put *put = put_queue_at(&connection->unsent, 0);
    connection_check(connection,
                     copies_keep(&connection->copies, *put, &connection->network->options.region));
    put->copy = NULL;
    if (copies_are_many(&connection->copies))
        trim_copies(connection);
}

static void retire(struct connection *connection)
{
    const struct network_events *events = &connection->network->options.events;
    struct put put = put_queue_pop(&connection->unsent);
    free(put.copy);
    connection->sent++;
    outage_restart_clock(&connection->outage);
    if (put.cookie)
        events->sent(events->context, put.cookie);
}

void connection_take_sent(struct connection *connection)
{
    if (connection->probing) {
        connection->probing = false;
        take_probe(connection);
        return;
    }
    if (connection->stage == STAGE_UP && connection->outage.lasts)
        take_as_working(connection);
    if (connection->keeps_copies)
        keep_copy(connection);
    retire(connection);
}

static enum status hand_to_link(struct connection *connection, struct put put)
{
    put.cookie = connection;
    return transport_of(connection)->put(connection->mooring.link, &put);
}

static enum status resume(struct connection *connection)
{
    connection->stage = STAGE_UP;
    keep_watching(connection);
    for (size_t i = 0; i < connection->unsent.count; i++)
        TRY(hand_to_link(connection, *put_queue_at(&connection->unsent, i)));
    return STATUS_OK;
}

void connection_take_signal(struct connection *connection, uint32_t signal)
{
    const struct network_events *events = &connection->network->options.events;
    if (connection->stage == STAGE_UP) {
        connection->heard++;
        events->signalled(events->context, connection->peer, signal);
    } else if (connection->stage == STAGE_ANSWERED) {
        connection_check(connection, resume(connection));
        take_probe(connection);
    }
}

/* ---- Calls ---- */

static struct offer offer_of(const struct connection *connection)
{
    return (struct offer){
        .attempt = connection->outage.attempt,
        .dials = connection->dials,
        .heard = connection->heard,
        .nic = adapters_mark(&connection->network->adapters, connection->mooring.place),
        .has_spare_interface = connection->network->has_spare_interface,
        .card = connection->mooring.card,
    };
}

static struct offer refusal_of(const struct connection *connection)
{
    bool final = connection->stage == STAGE_BROKEN;
    const char *text = final ? connection->failure.text : outage_own_cause(&connection->outage);
    struct offer offer = offer_of(connection);
    offer.status = final ? connection->failure.status : STATUS_IN_PROGRESS;
    offer.card.bytes = strlen(text);
    memcpy(offer.card.data, text, offer.card.bytes);
    return offer;
}

/* Puts that have arrived are done with, though the old link lost word of them. The count of a
 * refusal may still grow, and any other is final. */
static enum status catch_up(struct connection *connection, const struct offer *offer)
{
    while (connection->unsent.count > 0 && connection->sent < offer->heard)
        retire(connection);
    if (offer->status != STATUS_OK || connection->sent == offer->heard)
        return STATUS_OK;
    return fail(STATUS_REMOTE,
                "A NIC of rank %u failed with data that it had confirmed and not delivered, and "
                "that cannot be sent again. See `dmesg` there. %s",
                connection->peer, connection->outage.cause.text);
}

static void take_offer(struct connection *connection, const struct offer *offer)
{
    if (connection->stage <= STAGE_DIALLING)
        connection_check(connection, catch_up(connection, offer));
    if (offer->attempt > connection->outage.attempt)
        connection->outage.attempt = offer->attempt;
    if (offer->status == STATUS_IN_PROGRESS)
        outage_hear(&connection->outage, connection->peer, &offer->card);
}

static void take_as_answered(struct connection *connection, const struct call *call)
{
    const struct offer *offer = &call->greeting.offer;
    connection->mooring.link->address = socket_peer(call->stream.socket);
    if (!connection->keeps_copies)
        connection->home = connection->route.place;
    connection->keeps_copies |=
        connection->network->has_spare_interface && offer->has_spare_interface;
    if (connection->keeps_copies)
        socket_limit_silence(call->stream.socket, TRIAL_MS);
    else if (!transport_of(connection)->link_backlog) /* a notice on its way suspends the probes */
        socket_limit_silence(call->stream.socket, HOST_GONE_MS);
    connection->stage = STAGE_ANSWERED;
    connection->homing_ms = NEVER;
    connection->peers_dials = offer->dials;
    connection->due_ms = NEVER;
    if (connection->outage.lasts)
        wake_in(connection, TRIAL_MS);
}

static enum status start_link(const struct connection *connection, const struct card *other)
{
    const struct mooring *mooring = &connection->mooring;
    return transport_of(connection)->link_start(mooring->link, other, mooring->circuit);
}

/* Frees the call. */
static enum status settle(struct connection *connection, struct call *call)
{
    struct splice other = call->greeting.offer.splice;
    return circuit_settle(connection->mooring.circuit, &other,
                          switchboard_hand_over(&connection->network->board, call));
}

/* In an outage, any trunk might take the path that has failed. */
static uint64_t hub_to_share_with(const struct connection *connection)
{
    return connection->outage.lasts ? NO_HUB : address_of(connection)->hub;
}

static enum status dial_at(struct connection *connection, uint32_t place, bool wants_link)
{
    connection->dials++;
    struct offer offer = wants_link ? offer_of(connection) : refusal_of(connection);
    if (wants_link)
        offer.splice = circuit_propose(connection->mooring.circuit, hub_to_share_with(connection));
    TRY(switchboard_dial(&connection->network->board, connection->peer, address_of(connection),
                         place, &offer, &connection->dial));
    if (connection->keeps_copies)
        socket_limit_silence(connection->dial->stream.socket, TRIAL_MS);
    return STATUS_OK;
}

static enum status dial(struct connection *connection)
{
    wake_in(connection, route_patience_ms(&connection->route));
    return dial_at(connection, connection->route.place, connection->mooring.link);
}

/* A rank that has no NIC calls all the same, to say so and to learn whether its peer lives. */
static enum status begin_attempt(struct connection *connection)
{
    struct network *network = connection->network;
    if (!network->addresses || connection->peer == network->options.rank)
        return fail(STATUS_INTERNAL, "There is no address at which to call rank %u.",
                    connection->peer);
    if (!connection->outage.lasts &&
        hub_expects_trunk(network->adapters.hub, address_of(connection)->hub)) {
        wake_in(connection, TRUNK_MS);
        return STATUS_OK;
    }
    enum status status = adapters_link(&network->adapters, connection->outage.attempt,
                                       connection->peer, &connection->mooring);
    if (status != STATUS_OK && !may_pass(connection, status))
        return status;
    if (status != STATUS_OK)
        outage_note(&connection->outage, status);
    connection->stage = STAGE_DIALLING;
    if (connection->keeps_copies)
        connection->route = (struct route){.place = connection->home, .proven = true};
    route_restart(&connection->route);
    return dial(connection);
}

static void dial_failed(struct connection *connection, int error)
{
    struct network *network = connection->network;
    struct route *route = &connection->route;
    struct outage *outage = &connection->outage;
    switchboard_hang_up(&network->board, connection->dial);
    connection->dial = NULL;
    if (outage->lasts)
        outage_count(outage);
    if (route_advance(route, address_of(connection), error, !outage->lasts)) {
        connection_check(connection, dial(connection));
        return;
    }
    enum status status =
        route_explain(route, connection->peer, address_of(connection), &network->board.address);
    if (!outage->lasts)
        connection_check(connection, status);
    else if (!route_finds_nobody(route))
        fall(connection, status);
    else
        connection_check(connection,
                         fail(STATUS_REMOTE,
                              "Rank %u has ended, failed or left the communicator while the link "
                              "to it was down. See its log. %s",
                              connection->peer, outage->cause.text));
}

static void take_refusal(struct connection *connection, const struct offer *refusal)
{
    uint32_t peer = connection->peer;
    const union address *address =
        &address_of(connection)->listeners[connection->route.place].address;
    if (refusal->status == STATUS_IN_PROGRESS)
        fall(connection, fail(STATUS_REMOTE, "Rank %u is not ready for a link from %s.", peer,
                              nic_of(connection)));
    else
        connection_check(connection,
                         fail(STATUS_REMOTE, "Rank %u at %s could not take a call: %.*s", peer,
                              address_show(address).text, (int)refusal->card.bytes,
                              refusal->card.data));
}

static void note_detour(struct connection *connection)
{
    const struct outlet *home = &address_of(connection)->listeners[connection->home],
                        *used = &address_of(connection)->listeners[connection->route.place];
    connection->is_detoured = connection->keeps_copies && used != home;
    if (connection->is_detoured)
        log_once(LOG_WARNING,
                 "Traffic to a peer's %.*s goes through its %.*s until that path is back. Check "
                 "the interface on both hosts, its cables and the switches.",
                 (int)sizeof home->interface, home->interface, (int)sizeof used->interface,
                 used->interface);
}

static void take_answer(struct connection *connection, struct call *call)
{
    const struct offer *answer = &call->greeting.offer;
    route_confirm(&connection->route, address_of(connection), NULL);
    if (connection->keeps_copies) /* then the answer shows that there is a path */
        outage_restart_clock(&connection->outage);
    take_offer(connection, answer);
    if (connection->stage != STAGE_DIALLING)
        return;
    if (answer->status != STATUS_OK || !connection->mooring.link) {
        take_refusal(connection, answer);
        return;
    }
    connection->dial = NULL;
    end_dials(connection);
    struct card other = answer->card;
    take_as_answered(connection, call);
    enum status status = settle(connection, call);
    if (status == STATUS_OK)
        status = start_link(connection, &other);
    if (status != STATUS_OK) {
        connection_take_failure(connection, status);
        return;
    }
    note_detour(connection);
    connection->probing = true;
    status = hand_to_link(connection, (struct put){0});
    connection_check(connection, status == STATUS_OK ? resume(connection) : status);
}

/* The answer follows the start, since the caller may put as soon as it has it. It precedes the
 * settling, since other threads may then write to the stream. */
static enum status answer(struct connection *connection, struct call *call)
{
    struct switchboard *board = &connection->network->board;
    struct offer offer = offer_of(connection);
    offer.splice = circuit_answer(connection->mooring.circuit, &call->greeting.offer.splice);
    take_as_answered(connection, call);
    enum status status = start_link(connection, &call->greeting.offer.card);
    if (status == STATUS_OK && !switchboard_answer(board, call->stream, connection->peer, &offer))
        status = socket_lost(connection->peer, &connection->mooring.link->address, errno);
    if (status == STATUS_OK)
        return settle(connection, call);
    switchboard_hang_up(board, call);
    return status;
}

/* At first each end takes its home if it can. After that the caller goes round its NICs, and the
 * callee follows it from rail to rail. Returns whether it took the call. */
static bool try_to_answer(struct connection *connection, struct call *call)
{
    struct network *network = connection->network;
    const struct offer *offer = &call->greeting.offer;
    unlink_from_peer(connection);
    connection->stage = STAGE_UNLINKED;
    connection_check(connection, switchboard_check_room(&network->board));
    if (connection->stage == STAGE_BROKEN)
        return false;
    uint32_t first = offer->attempt ? adapters_find(&network->adapters, offer->nic) : HOME;
    enum status status =
        adapters_link(&network->adapters, first, connection->peer, &connection->mooring);
    bool takes = status == STATUS_OK;
    if (takes)
        status = answer(connection, call);
    if (status != STATUS_OK)
        connection_take_failure(connection, status);
    return takes;
}

static void cut(struct connection *connection, enum status status)
{
    connection->due_ms = NEVER;
    if (connection_can_mend(connection))
        transport_of(connection)->link_cut(connection->mooring.link, status);
}

/* A call that the peer has dropped since may still be found here. Any later one shows that it has
 * given up the link. Of two dials that cross, the lower rank's wins. The loser is left open and
 * unanswered until the winner has got through, so that its caller notices if that never happens. */
static void take_greeting(struct connection *connection, struct call *call)
{
    struct network *network = connection->network;
    struct switchboard *board = &network->board;
    const struct offer *offer = &call->greeting.offer;
    if (offer->dials <= connection->peers_dials) {
        switchboard_hang_up(board, call);
        return;
    }
    union address source = socket_source(call->stream.socket);
    if (network->addresses && connection->stage != STAGE_DIALLING)
        route_confirm(&connection->route, address_of(connection), &source);
    connection->route.drops = 0;
    take_offer(connection, offer);

    bool suits = offer->status == STATUS_OK && offer->attempt == connection->outage.attempt;
    if (connection->stage == STAGE_ANSWERED || connection->stage == STAGE_UP) {
        cut(connection, fail(STATUS_REMOTE, "Rank %u has given up its link to %s.",
                             connection->peer, nic_of(connection)));
    } else if (suits && connection->stage == STAGE_DIALLING && board->rank < connection->peer) {
        socket_drop_stream(board->epoll, &connection->crossed);
        connection->crossed = switchboard_hand_over(board, call);
        return;
    } else if (suits && connection->stage <= STAGE_DIALLING && try_to_answer(connection, call)) {
        return;
    }
    struct offer refusal = refusal_of(connection);
    switchboard_answer(board, call->stream, connection->peer, &refusal);
    switchboard_hang_up(board, call);
}

void connection_take_call(struct connection *connection, struct call *call)
{
    if (!call->outgoing)
        take_greeting(connection, call);
    else if (connection->stage == STAGE_DIALLING && call->error)
        dial_failed(connection, call->error);
    else if (connection->stage == STAGE_DIALLING)
        take_answer(connection, call);
    else
        end_dials(connection);
}

/* A call to the peer's first address, while the link goes on. If that gets through, the peer gives
 * the link up, as for any later call, and the next begins at home. */
static void knock_at_home(struct connection *connection)
{
    connection->homing_ms = now_ms() + KNOCK_MS;
    if (connection->dial && connection->dial->spoken)
        return;
    end_dials(connection);
    dial_at(connection, connection->home, false);
}

/* A NIC may resend for minutes, so a link gets half of the time in which a path must be found. In
 * an outage this is the end of its trial. */
static void watch_link(struct connection *connection)
{
    struct network *network = connection->network;
    struct outage *outage = &connection->outage;
    bool waits = connection->unsent.count > 0, is_away = connection->mooring.place != HOME;
    if (connection->keeps_copies)
        trim_copies(connection);
    if (connection->is_detoured && now_ms() >= connection->homing_ms)
        knock_at_home(connection);
    outage->spent_ms += waits && !outage->lasts ? TICK_MS : 0;
    if (outage->lasts || outage->spent_ms > network->patience_ms / 2)
        cut(connection, fail(STATUS_REMOTE, "Nothing gets through from %s to rank %u.",
                             nic_of(connection), connection->peer));
    else if (is_away && now_ms() >= connection->homing_ms &&
             adapters_home_works(&network->adapters))
        cut(connection, fail(STATUS_REMOTE, "%s is tried again for rank %u.",
                             network->adapters.all[HOME].name, connection->peer));
    else if (waits || is_away || connection->is_detoured || connection->copies.puts.count > 0)
        keep_watching(connection);
}

/* A call that has connected has no time limit, since a slow peer is not a dead one. */
void connection_take_time(struct connection *connection)
{
    connection->due_ms = NEVER;
    if (connection->stage == STAGE_UNLINKED && connection->network->addresses)
        connection_check(connection, begin_attempt(connection));
    else if (connection->stage == STAGE_DIALLING && !connection->dial->spoken)
        dial_failed(connection, ETIMEDOUT);
    else if (connection->stage == STAGE_ANSWERED || connection->stage == STAGE_UP)
        watch_link(connection);
}

static enum status queue(struct connection *connection, const struct put *put)
{
    if (!region_holds(&connection->network->options.region, put->from, put->bytes))
        return fail(STATUS_INTERNAL, "A put to rank %u reads outside its region.",
                    connection->peer);
    if (connection->unsent.count == 0)
        outage_restart_clock(&connection->outage);
    TRY(put_queue_push(&connection->unsent, put));
    if (connection->stage == STAGE_UP) {
        keep_watching(connection);
        return hand_to_link(connection, *put);
    }
    if (connection->stage == STAGE_UNLINKED && connection->due_ms == NEVER)
        return begin_attempt(connection);
    return STATUS_OK;
}

void connection_put(struct connection *connection, const struct put *put)
{
    if (connection->stage != STAGE_BROKEN)
        connection_check(connection, queue(connection, put));
}
