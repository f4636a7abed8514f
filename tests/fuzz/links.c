/* A clerk and a porter on TCP: the handshake, the framing and the notes. Rank 0 is the library's,
 * and this file plays its kernel. */
#include "tests/fuzz/scenes.h"
#include "transports/network/switchboard.h"
#include "transports/network/trunk.h"
#include "transports/proxy/notes.h"
#include "transports/proxy/porter.h"

#include <stdlib.h>
#include <string.h>

enum { RANKS = 3, SLOT_BYTES = 1024, SMALL = 10, STEPS = 12 };

static bool gave_up;

static void give_up(void *owner, uint32_t peer, enum status status)
{
    (void)owner;
    insist(peer < RANKS && status != STATUS_OK);
    gave_up = true;
}

/* On the heap, where the sanitizer knows its bounds. */
static struct network_options options_with_region(size_t bytes)
{
    static const struct guard guard = {.kind = GUARD_LOOPBACK};
    gave_up = false;
    return (struct network_options){.transport = &transport_tcp,
                                    .region = {calloc(1, bytes), bytes, .dmabuf = -1},
                                    .ranks = RANKS,
                                    .listener = stage_address(),
                                    .guard = &guard};
}

static void say_greeting(enum manner manner, uint32_t rank)
{
    script_speech(manner);
    SAY(struct greeting, .from = rank);
}

static void say_put(uint64_t to, uint32_t bytes, uint32_t signal)
{
    static const char data[SLOT_BYTES];
    SAY(struct frame_header, to, bytes, signal);
    script_say(data, bytes);
}

/* A caller's first put only says that its end is up. */
static void say_call(uint32_t rank)
{
    say_greeting(CALLS, rank);
    say_put(0, 0, 0);
}

/* ---- The clerk ---- */

static const struct message {
    uint32_t port, bytes;
    bool sends;
} messages[] = {{PORT_RECEIVES, SMALL, false},
                {PORT_SENDS, SLOT_BYTES, true},
                {COLLECTIVE_PORTS, SLOT_BYTES, false},
                {COLLECTIVE_PORTS + 1, SMALL, true}};

static struct pool pool(void)
{
    return pool_make(RANKS, 1, 1, SLOT_BYTES);
}

/* Uses the buffers that have been lent, and gives whether all messages have been retired. */
static bool run_kernel(struct desk *desk, struct region buffers)
{
    bool finished = true;
    for (const struct message *each = messages; each < messages + COUNT_OF(messages); each++) {
        struct port *port = &desk->ports[each->port];
        if (!port->done && has_tag(port->answers[0], 0)) {
            insist(untagged(port->answers[0]) + each->bytes <= buffers.bytes);
            memset(buffers.base + untagged(port->answers[0]), 1, each->bytes);
            port->done = 1;
        }
        finished &= port->retired == 1;
    }
    return finished;
}

bool play_clerk(void)
{
    static struct desk desk;
    desk = (struct desk){.open_ports = COUNT_OF(messages)};
    for (const struct message *each = messages; each < messages + COUNT_OF(messages); each++)
        desk.ports[each->port].asks[0] = ask_make(0, each->sends, 1, each->bytes);

    struct clerk_options options = {.pool = pool(), .desks = &desk, .give_up = give_up};
    options.network = options_with_region(pool_bytes(&options.pool));
    struct clerk *clerk;
    struct network_address addresses[RANKS];
    insist(clerk_open(&options, &clerk, addresses) == STATUS_OK);
    addresses[1] = addresses[2] = addresses[0];
    insist(network_introduce(clerk_network(clerk), addresses) == STATUS_OK);

    bool finished = false;
    for (int step = 0; step < STEPS; step++, stage_pass_time(1)) {
        if (step == STEPS - 2)
            clerk_take_leave(clerk);
        clerk_work(clerk, OUTLOOK_WORK);
        finished = run_kernel(&desk, options.network.region);
    }
    clerk_close(clerk);
    free(options.network.region.base);
    return finished && !gave_up;
}

static void write_clerk_script(const char *name, uint32_t slot)
{
    struct pool cut = pool();
    union note small = {.kind = NOTE_IN_CELLS, .cells = 1},
               large = {.kind = NOTE_IN_SLOT, .flow = 1, .place = slot};
    script_begin(name, SCENE_CLERK);
    say_greeting(ANSWERS, 1);
    say_put(pool_cell(&cut, 0, 1, 0), SMALL, small.signal);
    say_put(0, 0, (union note){.kind = NOTE_GRANTED}.signal);
    say_put(pool_slot(&cut, 0, false, 0), SLOT_BYTES, large.signal);
    say_put(0, 0, (union note){.kind = NOTE_CELLS_FREED}.signal);
    say_call(2);
    say_put(0, 0, (union note){.kind = NOTE_ANNOUNCED}.signal);
    say_put(0, 0, (union note){.kind = NOTE_FAREWELL}.signal);
}

/* ---- The porter ---- */

static uint64_t no_news(void *owner)
{
    (void)owner;
    return 0;
}

static void hear(void *owner, uint64_t news)
{
    (void)owner;
    insist(news >> NEWS_BITS == 0);
}

bool play_porter(void)
{
    static const struct partner partners[RANKS] = {[1] = {true, {true, true}}, {.is_far = true}};
    struct porter_options options = {options_with_region(SLOT_BYTES),
                                     {.ranks = RANKS, .lanes = 1, .slots = 1},
                                     .stripes = 1,
                                     .partners = partners,
                                     .news = no_news,
                                     .hear = hear,
                                     .give_up = give_up};
    options.docks.base = calloc(1, docks_bytes(options.docks));
    struct dock *dock = dock_at(options.docks, 0);
    insist(dock);
    *dock_berth(dock, 1) = (struct berth){.bytes = SMALL, .ordered = true};
    dock->posted = 1;

    struct porter *porter;
    struct network_address addresses[RANKS];
    insist(porter_open(&options, &porter, addresses) == STATUS_OK);
    addresses[1] = addresses[2] = addresses[0];
    insist(network_introduce(porter_network(porter), addresses) == STATUS_OK);
    porter_greet(porter);
    for (int step = 0; step < STEPS; step++, stage_pass_time(1))
        porter_work(porter, step < STEPS - 2 ? OUTLOOK_WORK : OUTLOOK_ENDED);
    porter_close(porter);

    bool finished = dock->retired == 1 && dock_berth(dock, 1)->arrived == 1;
    free(options.docks.base);
    free(options.network.region.base);
    return finished && !gave_up;
}

static void write_porter_script(const char *name, uint64_t to)
{
    script_begin(name, SCENE_PORTER);
    say_greeting(ANSWERS, 1);
    say_put(to, SMALL, 0);
    say_call(2);
    for (uint32_t kind = 1; kind < 4; kind++)
        say_put(0, 0, NOTE_FAREWELL << 2 | kind);
}

void write_link_scripts(void)
{
    write_clerk_script("clerk", 0);
    write_clerk_script("bad-clerk-with-a-slot-beyond-the-pool", SLOTS);
    write_porter_script("porter", 0);
    write_porter_script("bad-porter-with-data-beyond-the-depot", SLOT_BYTES - 1);
}
