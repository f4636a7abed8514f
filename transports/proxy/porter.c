/* Order. A post is acquired before its orders are read or the NIC is told to read their data. An
 * arrival or a retirement is released after the transport has said that the data is visible or has
 * left. */
#include "transports/proxy/porter.h"

#include "transports/proxy/notes.h"
#include "transports/proxy/parting.h"

#include <stdlib.h>

enum { CALL_BITS = NEWS_BITS / 2 };
enum call_kind { CALL_ARRIVED, CALL_NEWS_BEGINS, CALL_NEWS_ENDS, CALL_COURTESY };

/* What porters signal to each other: a dock's number, half of the news, or a clerk's note_kind. */
union porter_call {
    uint32_t signal;
    struct {
        uint32_t kind : 2;
        uint32_t value : CALL_BITS;
    };
};

struct acquaintance {
    bool linked;
    uint32_t puts; /* that have not left */
    uint32_t news;
    struct parting parting;
};

struct load {
    uint64_t batch; /* the latest that was taken from the dock */
    uint32_t puts;
};

struct porter {
    struct porter_options options;
    struct network *network;
    struct acquaintance *peers;
    struct load *loads; /* by dock */
    uint32_t puts, farewells;
    bool has_losses, has_spread_news, has_left, failed;
};

static void give_up(struct porter *porter, uint32_t rank, enum status status)
{
    if (!porter->failed)
        porter->options.give_up(porter->options.owner, rank, status);
    porter->failed = true;
}

static void call(struct porter *porter, uint32_t rank, enum call_kind kind, uint64_t value,
                 struct put put)
{
    put.signal = (union porter_call){.kind = kind, .value = value}.signal;
    porter->peers[rank].linked = true;
    network_put(porter->network, rank, &put);
}

static void tell(struct porter *porter, uint32_t rank, enum call_kind kind, uint64_t value)
{
    call(porter, rank, kind, value, (struct put){0});
}

static uint32_t dock_count(const struct porter *porter)
{
    return dock_number(porter->options.docks, porter->options.docks.lanes, 0, TRIP_OUT);
}

static void count_arrival(const struct porter *porter, uint32_t rank, uint32_t number)
{
    if (number >= dock_count(porter))
        return;
    uint64_t *arrived = &dock_berth(dock_at(porter->options.docks, number), rank)->arrived;
    __atomic_store_n(arrived, *arrived + 1, __ATOMIC_RELEASE);
}

static void on_signal(void *context, uint32_t rank, uint32_t signal)
{
    struct porter *porter = context;
    struct acquaintance *peer = &porter->peers[rank];
    union porter_call heard = {signal};
    peer->linked = true;
    if (heard.kind == CALL_ARRIVED) {
        count_arrival(porter, rank, heard.value);
    } else if (heard.kind == CALL_NEWS_BEGINS) {
        peer->news = heard.value;
    } else if (heard.kind == CALL_NEWS_ENDS) {
        porter->options.hear(porter->options.owner,
                             (uint64_t)peer->news << CALL_BITS | heard.value);
    } else if (heard.value == NOTE_FAREWELL) {
        peer->parting.has_left = porter->has_losses = true;
        tell(porter, rank, CALL_COURTESY, NOTE_FAREWELL_HEARD);
    } else if (heard.value == NOTE_FAREWELL_HEARD) {
        parting_end_farewell(&peer->parting, &porter->farewells);
    }
}

static void end_put(struct porter *porter, uint32_t number)
{
    struct load *load = &porter->loads[number];
    if (--load->puts == 0)
        __atomic_store_n(&dock_at(porter->options.docks, number)->retired, load->batch,
                         __ATOMIC_RELEASE);
}

/* The cookie is the put's berth. */
static void on_sent(void *context, void *cookie)
{
    struct porter *porter = context;
    struct docks docks = porter->options.docks;
    uint32_t number = ((char *)cookie - docks.base) / dock_offset(docks, 1);
    porter->peers[(struct berth *)cookie - dock_berth(dock_at(docks, number), 0)].puts--;
    __atomic_store_n(&((struct berth *)cookie)->ordered, 0, __ATOMIC_RELAXED);
    porter->puts--;
    end_put(porter, number);
}

static void on_broken(void *context, uint32_t rank, enum status status)
{
    struct porter *porter = context;
    struct acquaintance *peer = &porter->peers[rank];
    parting_end_farewell(&peer->parting, &porter->farewells);
    porter->has_losses = true;
    if (!parting_keep_loss(&peer->parting, status))
        give_up(porter, rank, status);
}

enum status porter_open(const struct porter_options *options, struct porter **opened,
                        struct network_address *address)
{
    struct porter *porter = calloc(1, sizeof *porter);
    if (!porter)
        return fail_out_of_memory();
    porter->options = *options;
    porter->options.network.events = (struct network_events){porter, on_signal, on_sent, on_broken};
    porter->peers = calloc(options->docks.ranks, sizeof *porter->peers);
    porter->loads = calloc(dock_count(porter), sizeof *porter->loads);
    enum status status = porter->peers && porter->loads
                             ? network_open(&porter->options.network, &porter->network, address)
                             : fail_out_of_memory();
    if (status == STATUS_OK)
        *opened = porter;
    else
        porter_close(porter);
    return status;
}

void porter_close(struct porter *porter)
{
    if (porter->network)
        network_close(porter->network);
    for (uint32_t rank = 0; porter->peers && rank < porter->options.docks.ranks; rank++)
        free(porter->peers[rank].parting.loss);
    free(porter->loads);
    free(porter->peers);
    free(porter);
}

struct network *porter_network(const struct porter *porter)
{
    return porter->network;
}

void porter_greet(struct porter *porter)
{
    for (uint32_t rank = 0; rank < porter->options.docks.ranks; rank++)
        if (porter->options.partners[rank].sends[TRIP_OUT])
            tell(porter, rank, CALL_COURTESY, NOTE_GREETING);
}

static bool serve_dock(struct porter *porter, uint32_t number)
{
    struct dock *dock = dock_at(porter->options.docks, number);
    uint64_t posted = __atomic_load_n(&dock->posted, __ATOMIC_ACQUIRE);
    struct load *load = &porter->loads[number];
    if (posted == load->batch)
        return false;
    *load = (struct load){posted, 1}; /* that one is this loop's, in case there is no other */
    uint32_t ranks = porter->options.docks.ranks;
    for (uint32_t distance = 1; distance < ranks; distance++) {
        uint32_t rank = (porter->options.network.rank + distance) % ranks;
        struct berth *berth = dock_berth(dock, rank);
        if (!berth->ordered)
            continue;
        load->puts++;
        porter->puts++;
        porter->peers[rank].puts++;
        call(porter, rank, CALL_ARRIVED, number,
             (struct put){berth->from, berth->to, berth->bytes, .cookie = berth});
    }
    end_put(porter, number);
    return true;
}

/* A lane that has posted on a trip will wait for all that send to it on that trip. */
static bool is_needed(const struct porter *porter, uint32_t rank)
{
    const struct porter_options *options = &porter->options;
    for (uint32_t number = 0; number < dock_count(porter); number++)
        if (options->partners[rank].sends[number % TRIPS] &&
            dock_berth(dock_at(options->docks, number), rank)->arrived <
                porter->loads[number].batch)
            return true;
    return porter->peers[rank].parting.loss && porter->peers[rank].puts > 0;
}

/* A peer that has gone harms only a rank that still needs it. */
static void check_losses(struct porter *porter)
{
    uint32_t own = porter->options.network.rank;
    for (uint32_t rank = 0; rank < porter->options.docks.ranks && !porter->failed; rank++) {
        const struct parting *parting = &porter->peers[rank].parting;
        if ((parting->loss || parting->has_left) && is_needed(porter, rank))
            give_up(porter, rank, parting_explain(parting, own, rank, "router or communicator"));
    }
}

static void spread_news(struct porter *porter)
{
    const struct porter_options *options = &porter->options;
    uint64_t news = porter->has_spread_news ? 0 : options->news(options->owner);
    for (uint32_t rank = 0; news && rank < options->docks.ranks; rank++) {
        if (!options->partners[rank].is_far)
            continue;
        tell(porter, rank, CALL_NEWS_BEGINS, news >> CALL_BITS);
        tell(porter, rank, CALL_NEWS_ENDS, news);
    }
    porter->has_spread_news |= news != 0;
}

/* Once the communicator has ended, a farewell tells the peers that wait for it. While all is quiet
 * the docks are left alone, since a program may reset its GPU and take them away. */
bool porter_work(struct porter *porter, enum outlook outlook)
{
    const struct porter_options *options = &porter->options;
    if (outlook == OUTLOOK_ENDED)
        porter_take_leave(porter);
    bool moved = network_progress(porter->network);
    if (porter->has_left)
        return moved;
    if (outlook > OUTLOOK_QUIET) {
        spread_news(porter);
        for (uint32_t lane = options->stripe; lane < options->docks.lanes; lane += options->stripes)
            for (uint32_t i = 0; i < options->docks.slots * TRIPS; i++)
                moved |= serve_dock(porter, dock_number(options->docks, lane, 0, TRIP_OUT) + i);
    }
    if (porter->has_losses && (outlook > OUTLOOK_QUIET || porter->puts > 0))
        check_losses(porter);
    return moved;
}

void porter_take_leave(struct porter *porter)
{
    if (porter->has_left)
        return;
    porter->has_left = true;
    spread_news(porter);
    for (uint32_t rank = 0; rank < porter->options.docks.ranks; rank++) {
        struct acquaintance *peer = &porter->peers[rank];
        if (!peer->linked || peer->parting.loss)
            continue;
        parting_await_farewell(&peer->parting, &porter->farewells);
        tell(porter, rank, CALL_COURTESY, NOTE_FAREWELL);
    }
}

bool porter_is_busy(const struct porter *porter)
{
    return porter->farewells > 0 || (!porter->has_left && porter->puts > 0);
}
