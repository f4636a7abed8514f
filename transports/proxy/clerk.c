/* The kernels' half of a clerk: each port's tickets, in their order.
 *
 * Order. "Done" is acquired before the NIC is told to read or overwrite a buffer, and an answer is
 * released after the transport has said that the buffer's data is visible or has left. */
#include "transports/proxy/errands.h"

#include <stdlib.h>

/* The counts only grow, and none passes the one before it. */
struct wicket {
    uint64_t taken, answered, done, retired;
    struct errand errands[PORT_DEPTH];
};

enum { PORTS = COLLECTIVE_PORTS + MAX_QUEUES };

struct clerk {
    struct errands errands;
    uint64_t open_tickets, answers;
    uint32_t ports_in_use[MAX_LANES]; /* no later one has an open ticket */
    struct wicket wickets[];          /* PORTS for each lane of the stripe */
};

enum status clerk_open(const struct clerk_options *options, struct clerk **opened,
                       struct network_address *address)
{
    size_t lanes = divide_up(options->pool.lanes, options->pool.stripes);
    struct clerk *clerk = calloc(1, sizeof *clerk + lanes * PORTS * sizeof(struct wicket));
    if (!clerk)
        return fail_out_of_memory();
    enum status status = errands_open(&clerk->errands, options, address);
    if (status == STATUS_OK)
        *opened = clerk;
    else
        clerk_close(clerk);
    return status;
}

void clerk_close(struct clerk *clerk)
{
    errands_close(&clerk->errands);
    free(clerk);
}

struct network *clerk_network(const struct clerk *clerk)
{
    return clerk->errands.network;
}

static uint64_t acquire(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void release(uint64_t *word, uint64_t value) /* NOLINT(readability-non-const-parameter) */
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static struct errand *errand_of(struct wicket *wicket, uint64_t ticket)
{
    return &wicket->errands[ticket % PORT_DEPTH];
}

static void take_back_and_retire(struct clerk *clerk, struct wicket *wicket, struct port *port)
{
    for (uint64_t done = acquire(&port->done); wicket->done < done; wicket->done++)
        errand_take_back(&clerk->errands, errand_of(wicket, wicket->done));
    while (wicket->retired < wicket->done &&
           errand_of(wicket, wicket->retired)->state == ERRAND_OVER) {
        release(&port->retired, ++wicket->retired);
        clerk->open_tickets--;
    }
}

static void take_asks(struct clerk *clerk, struct wicket *wicket, const struct port *port,
                      uint32_t lane, bool in_exchange)
{
    for (; wicket->taken < wicket->retired + PORT_DEPTH; wicket->taken++) {
        uint64_t ask = acquire(&port->asks[wicket->taken % PORT_DEPTH]);
        if (!has_tag(ask, wicket->taken))
            return;
        errand_begin(&clerk->errands, errand_of(wicket, wicket->taken), lane, in_exchange, ask);
        clerk->open_tickets++;
    }
}

/* Answering in order keeps a queue from holding a buffer that it cannot use yet. Grants do not wait
 * their turn, since one sender may depend on another. */
static void grant_and_answer(struct clerk *clerk, struct wicket *wicket, struct port *port)
{
    for (uint64_t ticket = wicket->answered; ticket < wicket->taken; ticket++)
        errand_try_grant(&clerk->errands, errand_of(wicket, ticket));
    for (uint64_t offset;
         wicket->answered < wicket->taken &&
         errand_try_lend(&clerk->errands, errand_of(wicket, wicket->answered), &offset);
         wicket->answered++, clerk->answers++)
        release(&port->answers[wicket->answered % PORT_DEPTH],
                ticket_tag(wicket->answered) | offset);
}

static uint64_t steps_of(const struct wicket *wicket)
{
    return wicket->taken + wicket->answered + wicket->done + wicket->retired;
}

static bool serve_desk(struct clerk *clerk, uint32_t lane)
{
    const struct clerk_options *options = &clerk->errands.options;
    struct desk *desk = &options->desks[lane];
    uint32_t ports = larger(acquire(&desk->open_ports), clerk->ports_in_use[lane]);
    bool moved = false;
    clerk->ports_in_use[lane] = 0;
    for (uint32_t index = 0; index < ports; index++) {
        struct wicket *wicket = &clerk->wickets[lane / options->pool.stripes * PORTS + index];
        uint64_t steps = steps_of(wicket);
        take_back_and_retire(clerk, wicket, &desk->ports[index]);
        take_asks(clerk, wicket, &desk->ports[index], lane, index >= COLLECTIVE_PORTS);
        grant_and_answer(clerk, wicket, &desk->ports[index]);
        moved |= steps != steps_of(wicket);
        if (wicket->retired < wicket->taken)
            clerk->ports_in_use[lane] = index + 1;
    }
    return moved;
}

static bool serve_desks(struct clerk *clerk)
{
    const struct clerk_options *options = &clerk->errands.options;
    bool moved = false;
    for (uint32_t lane = options->stripe; lane < options->pool.lanes; lane += options->pool.stripes)
        moved |= serve_desk(clerk, lane);
    return moved;
}

bool clerk_lend(struct clerk *clerk)
{
    uint64_t answers = clerk->answers;
    if (clerk->errands.network && !clerk->errands.failed)
        serve_desks(clerk);
    return clerk->answers > answers;
}

/* Once the communicator has ended, its kernels may post what they never received, so nothing more
 * is sent. Hanging up tells the peers that wait for it. While all is quiet the desks are left
 * alone, since a program may reset its GPU and take them away. */
bool clerk_work(struct clerk *clerk, enum outlook outlook)
{
    struct errands *errands = &clerk->errands;
    if (errands->failed || (outlook == OUTLOOK_ENDED && clerk->open_tickets > 0))
        errands_hang_up(errands);
    if (!errands->network)
        return false;

    bool moved = (outlook > OUTLOOK_QUIET || clerk->open_tickets > 0) && serve_desks(clerk);
    return network_progress(errands->network) || moved;
}

void clerk_take_leave(struct clerk *clerk)
{
    if (clerk->errands.network)
        errands_say_farewell(&clerk->errands);
}

bool clerk_is_busy(const struct clerk *clerk)
{
    return clerk->errands.network && (clerk->open_tickets > 0 || clerk->errands.farewells > 0);
}
