/* A link comes up in three steps. The caller greets with its card. The callee starts its end and
 * answers with its own. The caller starts, and its first put, which is empty, says so. That word
 * goes through the link because the stream is the transport's by then. */
#include "transports/network/network.h"

#include "src/bootstrap/patience.h"
#include "transports/network/put_queue.h"
#include "transports/network/sockets.h"
#include "transports/network/switchboard.h"
#include "transports/network/tcp/interfaces.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DIALS = 8 };

enum stage { STAGE_NEW, STAGE_DIALLING, STAGE_ANSWERED, STAGE_UP, STAGE_BROKEN };

struct connection {
    uint32_t peer;
    enum stage stage;
    struct link *link;
    struct card card;
    struct put_queue waiting; /* until the link is up */

    struct call *dial;
    unsigned dials;
    struct stream crossed; /* the peer's dial that lost to ours, if any */

    struct failure failure;
    struct connection *next_to_report;
};

struct network {
    struct network_options options;
    struct endpoint *endpoint;
    struct switchboard board;
    int64_t looked_ms;

    struct network_address *addresses;
    struct connection **connections; /* by rank, and NULL until first used */
    struct connection *to_report;

    /* Stands for every peer for whose own connection there was no memory. */
    struct connection starved;
};

static void check(struct network *network, struct connection *connection, enum status status)
{
    if (status == STATUS_OK || connection->stage == STAGE_BROKEN)
        return;
    failure_keep_first(&connection->failure, status);
    connection->stage = STAGE_BROKEN;
    connection->next_to_report = network->to_report;
    network->to_report = connection;
}

static void end_dials(struct network *network, struct connection *connection)
{
    switchboard_hang_up(&network->board, connection->dial);
    socket_drop_stream(network->board.epoll, &connection->crossed);
    connection->dial = NULL;
}

static void disconnect(struct network *network, struct connection *connection)
{
    end_dials(network, connection);
    if (connection->link)
        network->options.transport->link_close(connection->link);
    connection->link = NULL;
    put_queue_clear(&connection->waiting);
}

static bool report_failures(struct network *network)
{
    const struct network_events *events = &network->options.events;
    bool any = network->to_report;
    while (network->to_report) {
        struct connection *connection = network->to_report;
        network->to_report = connection->next_to_report;
        disconnect(network, connection);
        events->broken(events->context, connection->peer, failure_restore(&connection->failure));
    }
    return any;
}

static struct connection *connection_to(struct network *network, uint32_t peer)
{
    if (network->connections[peer])
        return network->connections[peer];
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        network->starved.peer = peer;
        check(network, &network->starved, fail_out_of_memory());
        return &network->starved;
    }
    connection->peer = peer;
    connection->crossed = NO_STREAM;
    return network->connections[peer] = connection;
}

static enum status open_link(struct network *network, struct connection *connection)
{
    if (connection->link)
        return STATUS_OK;
    struct link *link;
    TRY(network->options.transport->link_open(network->endpoint, connection->peer, &link,
                                              &connection->card));
    connection->link = link;
    return STATUS_OK;
}

static enum status start_link(struct network *network, struct connection *connection,
                              struct call *call)
{
    struct card card = call->greeting.card;
    struct stream stream = switchboard_hand_over(&network->board, call);
    return network->options.transport->link_start(connection->link, &card, stream);
}

static enum status release_waiting(struct network *network, struct connection *connection)
{
    connection->stage = STAGE_UP;
    for (size_t i = 0; i < connection->waiting.count; i++)
        TRY(network->options.transport->put(connection->link,
                                            put_queue_at(&connection->waiting, i)));
    put_queue_clear(&connection->waiting);
    return STATUS_OK;
}

static enum status dial(struct network *network, struct connection *connection)
{
    uint32_t peer = connection->peer;
    if (!network->addresses || peer == network->options.rank)
        return fail(STATUS_INTERNAL, "There is no address at which to call rank %u.", peer);
    TRY(open_link(network, connection));
    connection->stage = STAGE_DIALLING;
    connection->dials++;
    return switchboard_dial(&network->board, peer, network->addresses[peer], &connection->card,
                            &connection->dial);
}

/* A callee hangs up on callers that are slow to greet, so that much deserves another try. */
static enum status dial_failed(struct network *network, struct connection *connection, int error)
{
    bool dropped = error == ECONNRESET || error == EPIPE || error == EPROTO;
    if (dropped && connection->dials < MAX_DIALS) {
        switchboard_hang_up(&network->board, connection->dial);
        connection->dial = NULL;
        return dial(network, connection);
    }
    struct address_text address = address_show(&network->addresses[connection->peer].listener);
    if (stream_fault(error))
        return socket_lost(connection->peer, &address, error);
    errno = error;
    return fail(STATUS_REMOTE, "Cannot reach rank %u at %s: %m. %s", connection->peer, address.text,
                dropped ? "What listens there is no rank of this job."
                        : "If that rank is still running, check the firewall, and that "
                          "NCCL_SOCKET_IFNAME picks interfaces that reach each other.");
}

static enum status take_answer(struct network *network, struct connection *connection)
{
    struct call *call = connection->dial;
    const struct greeting *answer = &call->greeting;
    if (call->error)
        return dial_failed(network, connection, call->error);
    if (answer->status != STATUS_OK)
        return fail(STATUS_REMOTE, "Rank %u at %s could not take a call: %.*s", connection->peer,
                    address_show(&network->addresses[connection->peer].listener).text,
                    (int)answer->card.bytes, answer->card.data);
    connection->dial = NULL;
    end_dials(network, connection);
    TRY(start_link(network, connection, call));
    TRY(network->options.transport->put(connection->link, &(struct put){0}));
    return release_waiting(network, connection);
}

/* The answer follows the start, since the caller may put as soon as it has it. The link has had no
 * progress yet in which to use the stream or to close it. */
static enum status answer(struct network *network, struct connection *connection, struct call *call)
{
    struct stream stream = call->stream;
    struct address_text address = socket_peer(stream.socket);
    connection->stage = STAGE_ANSWERED;
    TRY(start_link(network, connection, call));
    if (!switchboard_answer(&network->board, stream, connection->peer, &connection->card))
        return socket_lost(connection->peer, &address, errno);
    return STATUS_OK;
}

/* Of two dials that cross, the lower rank's wins. The loser is left open and unanswered until the
 * winner has got through, so that its caller notices if that never happens. */
static void take_call(struct network *network, struct connection *connection, struct call *call)
{
    struct switchboard *board = &network->board;
    if (connection->stage == STAGE_DIALLING && board->rank < connection->peer) {
        socket_drop_stream(board->epoll, &connection->crossed);
        connection->crossed = switchboard_hand_over(board, call);
        return;
    }
    if (connection->stage <= STAGE_DIALLING) {
        end_dials(network, connection);
        enum status status = switchboard_check_room(board);
        check(network, connection, status == STATUS_OK ? open_link(network, connection) : status);
    }
    if (connection->stage <= STAGE_DIALLING) {
        check(network, connection, answer(network, connection, call));
        return;
    }
    if (connection->stage == STAGE_BROKEN)
        switchboard_refuse(board, call, &connection->failure);
    switchboard_hang_up(board, call);
}

/* Calls are rare, so a spinning thread looks for them only once a millisecond. */
static bool attend_calls(struct network *network)
{
    int64_t now = now_ms();
    if (now == network->looked_ms)
        return false;
    struct call *call = switchboard_next(&network->board);
    if (!call) {
        network->looked_ms = now;
        return false;
    }
    struct connection *connection = connection_to(network, call->peer);
    if (!call->outgoing)
        take_call(network, connection, call);
    else if (connection->stage == STAGE_DIALLING)
        check(network, connection, take_answer(network, connection));
    return true;
}

static void on_signalled(void *context, uint32_t peer, uint32_t signal)
{
    struct network *network = context;
    struct connection *connection = network->connections[peer];
    if (connection->stage == STAGE_UP)
        network->options.events.signalled(network->options.events.context, peer, signal);
    else if (connection->stage == STAGE_ANSWERED)
        check(network, connection, release_waiting(network, connection));
}

static void on_sent(void *context, void *cookie)
{
    const struct network *network = context;
    network->options.events.sent(network->options.events.context, cookie);
}

static void on_broken(void *context, uint32_t peer, enum status status)
{
    struct network *network = context;
    check(network, network->connections[peer], status);
}

static enum status set_up(struct network *network)
{
    const struct network_options *options = &network->options;
    struct network_events events = {network, on_signalled, on_sent, on_broken};
    TRY(switchboard_open(&network->board));
    network->connections = calloc(options->ranks, sizeof(struct connection *));
    if (!network->connections)
        return fail_out_of_memory();
    struct endpoint *endpoint;
    TRY(options->transport->open(&options->nic, &options->region, &events, &endpoint));
    network->endpoint = endpoint;
    return STATUS_OK;
}

enum status network_open(const struct network_options *options, struct network **opened,
                         struct network_address *address)
{
    union address listener = options->listener;
    const struct guard *guard = options->guard ? options->guard : &(const struct guard){GUARD_NONE};
    if (guard->kind != GUARD_NONE && options->transport != &transport_tcp)
        return fail(STATUS_INTERNAL, "The %s transport would send in clear.",
                    options->transport->name);
    if (options->transport == &transport_tcp && guard->kind != GUARD_LOOPBACK)
        TRY(interface_listener(options->nic.name, &listener));
    struct network *network = malloc(sizeof *network);
    if (!network)
        return fail_out_of_memory();
    *network = (struct network){
        .options = *options,
        .board = {options->token, options->rank, options->ranks, listener, *guard},
        .starved.crossed = NO_STREAM,
    };
    enum status status = set_up(network);
    if (status != STATUS_OK) {
        network_close(network);
        return status;
    }
    *address = (struct network_address){network->board.address, network->board.number};
    *opened = network;
    return STATUS_OK;
}

void network_close(struct network *network)
{
    for (uint32_t peer = 0; network->connections && peer < network->options.ranks; peer++) {
        if (network->connections[peer])
            disconnect(network, network->connections[peer]);
        free(network->connections[peer]);
    }
    if (network->endpoint)
        network->options.transport->close(network->endpoint);
    switchboard_close(&network->board);
    free(network->connections);
    free(network->addresses);
    free(network);
}

const char *network_reach(const struct network *network)
{
    return network->endpoint->reach;
}

enum status network_introduce(struct network *network, const struct network_address *addresses)
{
    size_t bytes = network->options.ranks * sizeof *addresses;
    free(network->addresses);
    network->addresses = malloc(bytes);
    if (!network->addresses)
        return fail_out_of_memory();
    memcpy(network->addresses, addresses, bytes);
    return STATUS_OK;
}

static enum status queue(struct network *network, struct connection *connection,
                         const struct put *put)
{
    if (!region_holds(&network->options.region, put->from, put->bytes))
        return fail(STATUS_INTERNAL, "A put to rank %u reads outside its region.",
                    connection->peer);
    if (connection->stage == STAGE_UP)
        return network->options.transport->put(connection->link, put);
    if (connection->stage == STAGE_NEW)
        TRY(dial(network, connection));
    return put_queue_push(&connection->waiting, put);
}

void network_put(struct network *network, uint32_t peer, const struct put *put)
{
    struct connection *connection = connection_to(network, peer);
    if (connection->stage != STAGE_BROKEN)
        check(network, connection, queue(network, connection, put));
}

bool network_progress(struct network *network)
{
    bool moved = network->options.transport->progress(network->endpoint);
    moved |= attend_calls(network);
    return report_failures(network) || moved;
}
