/* The counts of the ports between kernels and the proxy, across their wraps. To start them there,
 * this file takes the clerk's place in the library, and sets them as it opens. */
#include "transports/proxy/clerk.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/reports/support.h"

static uint64_t first_ticket;

__typeof__(clerk_open) __wrap_clerk_open;

static void set_port(struct wicket *wicket, struct port *port)
{
    wicket->taken = wicket->answered = wicket->done = wicket->retired = first_ticket;
    port->done = port->retired = first_ticket;
    for (uint64_t ticket = first_ticket - PORT_DEPTH; ticket < first_ticket; ticket++)
        port->asks[ticket % PORT_DEPTH] = port->answers[ticket % PORT_DEPTH] = ticket_tag(ticket);
}

enum status __wrap_clerk_open(const struct clerk_options *options, struct clerk **clerk,
                              struct network_address *address)
{
    TRY(clerk_open(options, clerk, address));
    for (uint32_t index = 0; first_ticket && index < PORTS; index++)
        set_port(&(*clerk)->wickets[index], &options->desks->ports[index]);
    return STATUS_OK;
}

static void cross_a_wrap(struct rank *rank)
{
    const struct domain *domain = comm_domain(rank->comm->comm);
    uint64_t counts[PORTS];
    for (size_t index = 0; index < PORTS; index++)
        counts[index] = first_ticket;
    rank->memory->write(domain->arenas[domain->rank] + layout_port_counts(&domain->layout, 0),
                        counts, sizeof counts, rank->stream);
    rank->memory->write(domain->arenas[domain->rank] +
                            layout_counter(&domain->layout, 0, RAIL_COUNTER),
                        &(uint64_t){first_ticket + PORT_DEPTH + 1}, sizeof(uint64_t), rank->stream);
    size_t count = *(const size_t *)rank->job->argument;
    struct trial trials[] = {{ncclInt32, ncclSum, count, .kind = ALLREDUCE},
                             {ncclInt32, .count = count, .kind = MESSAGE, .root = 0, .peer = 1}};
    run_trials(rank, trials, COUNT_OF(trials));
    const struct port *ports = domain->uplink.desks->ports;
    for (size_t index = 0; rank->memory == &host_memory && index <= COLLECTIVE_PORTS; index++)
        require(ports[index].done > first_ticket + 2 * (uint64_t)PORT_DEPTH,
                "port %zu got no further", index);
}

/* A ticket's tag wraps at 2^19. */
TestOnBoth(ports_cross_their_wraps)
{
    static const int powers[] = {16, 19, 24, 31, 32};
    struct job job = {memory, .ranks = 2, .hosts = "01", .body = cross_a_wrap,
                      .argument = &(size_t){3000}};
    use_small_arena("1", "1K");
    for (size_t i = 0; i < COUNT_OF(powers); i++) {
        first_ticket = (UINT64_C(1) << powers[i]) - PORT_DEPTH - 2;
        run_job(job);
    }
}

/* A note has 10 bits of a message's number, which is kept in 16. */
Test(large, messages_outnumber_their_sequence_numbers)
{
    use_small_arena("1", "1K");
    first_ticket = PORT_DEPTH;
    run_job((struct job){&host_memory, .ranks = 2, .hosts = "01", .body = cross_a_wrap,
                         .argument = &(size_t){130 << 16}});
}
