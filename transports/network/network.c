#include "transports/network/connection.h"

#include "src/base/clock.h"
#include "transports/network/hub.h"
#include "transports/network/tcp/interfaces.h"

#include <stdlib.h>
#include <string.h>

static struct connection unused_connection(struct network *network, uint32_t peer)
{
    return (struct connection){network, peer, .due_ms = NEVER, .crossed = NO_STREAM};
}

static struct connection *connection_to(struct network *network, uint32_t peer)
{
    if (network->connections[peer])
        return network->connections[peer];
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        network->starved.peer = peer;
        connection_check(&network->starved, fail_out_of_memory());
        return &network->starved;
    }
    *connection = unused_connection(network, peer);
    network->board.peers++;
    return network->connections[peer] = connection;
}

static bool tidy(struct network *network)
{
    bool any = network->to_tidy;
    while (network->to_tidy) {
        struct connection *connection = network->to_tidy;
        network->to_tidy = connection->next_to_tidy;
        connection_tidy(connection);
    }
    return any;
}

static void keep_time(struct network *network, int64_t now)
{
    if (now < network->due_ms)
        return;
    network->due_ms = NEVER;
    for (uint32_t peer = 0; peer < network->options.ranks; peer++) {
        struct connection *connection = network->connections[peer];
        if (connection && connection->due_ms <= now)
            connection_take_time(connection);
        else if (connection && connection->due_ms < network->due_ms)
            network->due_ms = connection->due_ms;
    }
}

/* Calls are rare, so a spinning thread looks for them only once a millisecond. Time is up for
 * nobody while there is news. */
static bool attend_calls(struct network *network)
{
    int64_t now = now_ms();
    if (now == network->looked_ms)
        return false;
    struct call *call = switchboard_next(&network->board);
    if (call) {
        connection_take_call(connection_to(network, call->peer), call);
        return true;
    }
    network->looked_ms = now;
    keep_time(network, now);
    return false;
}

static void on_signalled(void *context, uint32_t peer, uint32_t signal)
{
    connection_take_signal(((struct network *)context)->connections[peer], signal);
}

static void on_sent(void *context, void *cookie)
{
    (void)context;
    connection_take_sent(cookie);
}

static void on_broken(void *context, uint32_t peer, enum status status)
{
    connection_take_failure(((struct network *)context)->connections[peer], status);
}

/* TCP prefers its NIC's address to the rank's own, and any other that leads out comes after. */
static enum status choose_listeners(const struct network_options *options,
                                    const struct guard *guard, struct network_address *own)
{
    memset(own, 0, sizeof *own);
    union address *first = &own->listeners[own->count++].address;
    *first = options->listener;
    if (options->transport == &transport_tcp && guard->kind != GUARD_LOOPBACK)
        TRY(interface_listener(options->nic.name, first));
    if (!address_same_host(first, &options->listener) && !address_is_loopback(&options->listener))
        own->listeners[own->count++].address = options->listener;
    own->count = address_add_outlets(own->listeners, own->count, MAX_LISTENERS);
    return STATUS_OK;
}

/* Of those that it listens on, and that the settings give to TCP. */
static bool has_spare_interface(const struct network *network)
{
    const struct network_address *own = &network->board.address;
    bool listens_on_two = false;
    for (uint32_t place = 1; place < own->count; place++)
        listens_on_two |= strcmp(own->listeners[place].interface, own->listeners->interface) != 0;
    struct nic nics[MAX_NICS];
    uint32_t count;
    return network->options.transport->link_backlog && listens_on_two &&
           network->options.transport->list(nics, &count) == STATUS_OK && count > 1;
}

/* A TCP link that can move needs a connection of its own to move with. */
static enum status find_hub(struct network *network)
{
    const struct network_options *options = &network->options;
    struct hub_key key = {network->has_spare_interface ? 0 : options->group, options->transport,
                          options->nic, &network->board.guard};
    TRY(hub_open(&key, &network->adapters.hub));
    network->board.address.hub = hub_name(network->adapters.hub);
    return STATUS_OK;
}

static enum status set_up(struct network *network)
{
    TRY(switchboard_open(&network->board));
    network->has_spare_interface = has_spare_interface(network);
    TRY(find_hub(network));
    int64_t seconds;
    TRY(setting_read(SETTING_PATH_TIMEOUT, &seconds));
    network->patience_ms = seconds ? 1000 * seconds : NEVER;
    network->connections = calloc(network->options.ranks, sizeof(struct connection *));
    if (!network->connections)
        return fail_out_of_memory();
    return adapters_open(&network->adapters, &network->options.nic);
}

enum status network_open(const struct network_options *options, struct network **opened,
                         struct network_address *address)
{
    const struct guard *guard = options->guard ? options->guard : &(const struct guard){GUARD_NONE};
    if (guard->kind != GUARD_NONE && options->transport != &transport_tcp)
        return fail(STATUS_INTERNAL, "The %s transport would send in clear.",
                    options->transport->name);
    struct network_address own;
    TRY(choose_listeners(options, guard, &own));
    struct network *network = malloc(sizeof *network);
    if (!network)
        return fail_out_of_memory();
    *network = (struct network){
        .options = *options,
        .adapters = {options->transport,
                     options->region,
                     {network, on_signalled, on_sent, on_broken}},
        .board = {options->token, options->rank, options->ranks, own, *guard},
        .due_ms = NEVER,
        .starved = unused_connection(network, 0),
    };
    enum status status = set_up(network);
    if (status != STATUS_OK) {
        network_close(network);
        return status;
    }
    *address = network->board.address;
    *opened = network;
    return STATUS_OK;
}

void network_close(struct network *network)
{
    for (uint32_t peer = 0; network->connections && peer < network->options.ranks; peer++) {
        if (network->connections[peer])
            connection_close(network->connections[peer]);
        free(network->connections[peer]);
    }
    adapters_close(&network->adapters);
    hub_close(network->adapters.hub);
    switchboard_close(&network->board);
    free(network->connections);
    free(network->addresses);
    free(network);
}

const char *network_reach(const struct network *network)
{
    const struct endpoint *home = network->adapters.all[HOME].endpoint;
    return home ? home->reach : "no memory for now";
}

enum status network_introduce(struct network *network, const struct network_address *addresses)
{
    size_t bytes = network->options.ranks * sizeof *addresses;
    for (uint32_t rank = 0; rank < network->options.ranks; rank++)
        if (addresses[rank].count > MAX_LISTENERS)
            return fail(STATUS_INTERNAL, "Rank %u has sent a malformed address.", rank);
    free(network->addresses);
    network->addresses = malloc(bytes);
    if (!network->addresses)
        return fail_out_of_memory();
    memcpy(network->addresses, addresses, bytes);
    return STATUS_OK;
}

void network_put(struct network *network, uint32_t peer, const struct put *put)
{
    connection_put(connection_to(network, peer), put);
}

bool network_progress(struct network *network)
{
    bool moved = adapters_progress(&network->adapters);
    moved |= tidy(network);
    moved |= attend_calls(network);
    return tidy(network) || moved;
}
