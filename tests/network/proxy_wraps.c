/* The counters of clerks and porters, across their wraps. */
#include "transports/proxy/clerk.c" // NOLINT(bugprone-suspicious-include): for its counters
#include "transports/proxy/porter.h"

#include "tests/network/cluster.h"
#include "tests/network/wraps.h"

#include <sched.h>

static void fail_the_test(void *owner, uint32_t peer, enum status status)
{
    (void)owner;
    cr_assert_fail("Rank %u was given up with status %d: %s", peer, status, failure_text());
}

/* ---- Clerks, with this test in the place of a kernel. Rank 0 sends, and rank 1 receives. ---- */

enum { SLOT_BYTES = 4 * KIB };

struct lane {
    struct clerk *clerk;
    struct desk desk;
    uint64_t asked, done;
};

static uint32_t bytes_of(uint64_t ticket)
{
    return ticket % 3 ? sizeof ticket : SLOT_BYTES;
}

static void act_as_kernel(struct lane *lane, uint32_t rank, uint64_t end)
{
    struct port *port = &lane->desk.ports[rank ? PORT_RECEIVES : PORT_SENDS];
    for (; lane->asked < smaller(end, port->retired + PORT_DEPTH); lane->asked++)
        port->asks[lane->asked % PORT_DEPTH] =
            ask_make(lane->asked, rank == 0, !rank, bytes_of(lane->asked));
    while (lane->done < lane->asked &&
           has_tag(port->answers[lane->done % PORT_DEPTH], lane->done)) {
        char *last = ranks[rank].region.base + untagged(port->answers[lane->done % PORT_DEPTH]) +
                     bytes_of(lane->done) - sizeof lane->done;
        if (rank == 0)
            memcpy(last, &lane->done, sizeof lane->done);
        else if (memcmp(last, &lane->done, sizeof lane->done) != 0)
            cr_assert_fail("Message %llu is another", (unsigned long long)lane->done);
        port->done = ++lane->done;
    }
    clerk_work(lane->clerk, OUTLOOK_WORK);
}

/* The words that a port holds then are those of the tickets just before. */
static void wind_port(struct lane *lane, uint32_t index, uint64_t ticket)
{
    struct port *port = &lane->desk.ports[index];
    struct wicket *wicket = &lane->clerk->wickets[index];
    wicket->taken = wicket->answered = wicket->done = wicket->retired = ticket;
    lane->asked = lane->done = port->done = port->retired = ticket;
    for (uint64_t old = ticket - PORT_DEPTH; old < ticket; old++)
        port->asks[old % PORT_DEPTH] = port->answers[old % PORT_DEPTH] = ticket_tag(old);
}

static void pass_messages(struct lane lanes[2], uint64_t start, uint64_t count)
{
    wind_port(&lanes[0], PORT_SENDS, start);
    wind_port(&lanes[1], PORT_RECEIVES, start);
    for (int64_t began = now_ms(); lanes[1].done < start + count || clerk_is_busy(lanes[0].clerk) ||
                                   clerk_is_busy(lanes[1].clerk);
         sched_yield()) {
        act_as_kernel(&lanes[0], 0, start + count);
        act_as_kernel(&lanes[1], 1, start + count);
        if (now_ms() - began > PATIENCE_MS)
            cr_assert_fail("Message %llu does not come", (unsigned long long)lanes[1].done);
    }
}

/* Messages are named by a few bits of their count, which the last run takes round by itself. */
Test(wraps, of_clerks)
{
    static struct lane lanes[2];
    struct pool pool = pool_make(2, 1, 1, SLOT_BYTES);
    cluster_plan(2, pool_bytes(&pool));
    for (uint32_t rank = 0; rank < 2; rank++) {
        struct clerk_options options = {rank_options(rank), pool, .desks = &lanes[rank].desk,
                                        fail_the_test};
        lanes[rank].desk.open_ports = COLLECTIVE_PORTS;
        cr_assert_eq(clerk_open(&options, &lanes[rank].clerk, &addresses[rank]), STATUS_OK);
    }
    for (uint32_t rank = 0; rank < 2; rank++)
        cr_assert_eq(network_introduce(clerk_network(lanes[rank].clerk), addresses), STATUS_OK);
    for (const uint64_t *start = starts; *start; start++)
        pass_messages(lanes, *start, 40);
    pass_messages(lanes, PORT_DEPTH, 1 << SEQUENCE_BITS);
    clerk_close(lanes[0].clerk);
    clerk_close(lanes[1].clerk);
}

/* ---- Porters ---- */

static uint64_t no_news(void *owner)
{
    (void)owner;
    return 0;
}

static void trade(struct porter *porters[2], struct dock *docks[2], uint64_t batch)
{
    for (uint32_t rank = 0; rank < 2; rank++) {
        memcpy(ranks[rank].region.base, &batch, sizeof batch);
        docks[rank]->posted = batch;
    }
    int64_t began = now_ms();
    for (uint32_t rank = 0; rank < 2; rank++) {
        while (docks[rank]->retired != batch || dock_berth(docks[rank], !rank)->arrived != batch) {
            porter_work(porters[0], OUTLOOK_WORK);
            porter_work(porters[1], OUTLOOK_WORK);
            sched_yield();
            if (now_ms() - began > PATIENCE_MS)
                cr_assert_fail("Batch %llu does not come", (unsigned long long)batch);
        }
        cr_assert_arr_eq(ranks[rank].region.base + KIB, &batch, sizeof batch);
    }
}

Test(wraps, of_porters)
{
    static uint64_t memory[2][KIB];
    static const struct partner partners[2];
    struct porter *porters[2];
    struct dock *docks[2];
    cluster_plan(2, 4 * KIB);
    for (uint32_t rank = 0; rank < 2; rank++) {
        struct porter_options options = {rank_options(rank),
                                         {(char *)memory[rank], 2, 1, 1},
                                         .stripes = 1,
                                         partners,
                                         no_news,
                                         .give_up = fail_the_test};
        cr_assert_eq(porter_open(&options, &porters[rank], &addresses[rank]), STATUS_OK);
        docks[rank] = dock_at(options.docks, 0);
        *dock_berth(docks[rank], !rank) = (struct berth){0, KIB, sizeof(uint64_t), .ordered = 1};
    }
    for (uint32_t rank = 0; rank < 2; rank++)
        cr_assert_eq(porter_introduce(porters[rank], addresses), STATUS_OK);
    for (const uint64_t *start = starts; *start; start++) {
        dock_berth(docks[0], 1)->arrived = dock_berth(docks[1], 0)->arrived = *start;
        for (uint64_t batch = *start + 1; batch < *start + 20; batch++)
            trade(porters, docks, batch);
    }
    porter_close(porters[0]);
    porter_close(porters[1]);
}
