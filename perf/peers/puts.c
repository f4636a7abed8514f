/* Times the UCX transport alone, as ucx_perftest times UCP: one process streams messages from one
 * buffer into one buffer of another. For each size it prints the seconds per put. */
#include "perf/harness/clock.h"
#include "transports/network/network.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SENDER, RECEIVER, RANKS };
enum { WINDOW = 32 }; /* of unfinished sends, as in ucx_perftest */

struct end {
    uint32_t rank;
    struct network *network;
    struct region region;
    uint64_t made, sent, heard;
};

static _Noreturn void quit(const char *why)
{
    fprintf(stderr, "puts: %s\n", why);
    exit(EXIT_FAILURE);
}

static void check(enum status status)
{
    if (status != STATUS_OK)
        quit(failure_text());
}

static void on_signal(void *context, uint32_t peer, uint32_t signal)
{
    (void)peer;
    if (signal != (uint32_t)((struct end *)context)->heard++)
        quit("A signal came out of order.");
}

static void on_sent(void *context, void *cookie)
{
    (void)cookie;
    ((struct end *)context)->sent++;
}

/* An end that fails says so itself, and the other then hears no more. */
static void on_broken(void *context, uint32_t peer, enum status status)
{
    (void)peer;
    if (((struct end *)context)->rank == SENDER)
        check(status);
    exit(EXIT_SUCCESS);
}

static void join(struct end *end, size_t bytes, int line)
{
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        quit("There is no memory for the buffer.");
    madvise(base, bytes, MADV_HUGEPAGE); /* as UCX does for the buffers of ucx_perftest */
    end->region = (struct region){base, bytes, .dmabuf = -1};

    struct nic nics[MAX_NICS];
    uint32_t count;
    check(transport_ucx.list(nics, &count));
    struct network_options options = {&transport_ucx,    nics[0],
                                      end->region,       {end, on_signal, on_sent, on_broken},
                                      .rank = end->rank, .ranks = RANKS};
    struct network_address addresses[RANKS];
    check(address_choose(&options.listener));
    check(network_open(&options, &end->network, &addresses[end->rank]));
    if (write(line, &addresses[end->rank], sizeof *addresses) != sizeof *addresses ||
        read(line, &addresses[!end->rank], sizeof *addresses) != sizeof *addresses)
        quit("The other process has ended.");
    check(network_introduce(end->network, addresses));
}

static void put(struct end *end, uint32_t bytes)
{
    while (end->made - end->sent == WINDOW)
        network_progress(end->network);
    network_put(end->network, !end->rank,
                &(struct put){.bytes = bytes, .signal = end->made++, .cookie = end});
}

static void hear(struct end *end, uint64_t signals)
{
    while (end->heard < signals || end->sent < end->made)
        network_progress(end->network);
}

/* It ends once the receiver has answered the last put. */
static double stream(struct end *end, uint32_t bytes, uint64_t puts, uint64_t *expected)
{
    double began = clock_seconds();
    for (uint64_t i = 0; end->rank == SENDER && i < puts; i++)
        put(end, bytes);
    hear(end, *expected += end->rank == SENDER ? 1 : puts);
    if (end->rank == RECEIVER) {
        put(end, 0);
        hear(end, *expected);
    }
    return (clock_seconds() - began) / (double)puts;
}

static char value_at(size_t index, size_t bytes)
{
    return (char)((index + bytes) % 251 + 1);
}

static void measure(struct end *end, uint32_t bytes, uint64_t puts, uint64_t *expected)
{
    for (size_t i = 0; end->rank == SENDER && i < bytes; i++)
        end->region.base[i] = value_at(i, bytes);
    stream(end, bytes, puts / 8 + 1, expected);
    double seconds = stream(end, bytes, puts, expected);
    for (size_t i = 0; i < bytes; i++)
        if (end->region.base[i] != value_at(i, bytes))
            quit("A put brought a wrong value.");
    stream(end, 0, 1, expected); /* so that the next size waits for that check */
    if (end->rank == SENDER)
        printf("%u %.4e\n", bytes, seconds);
}

static void pin(const char *cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(strtoul(cpu, NULL, 10), &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        quit("That CPU is not available.");
}

int main(int argc, char **argv)
{
    int lines[RANKS];
    if (argc < 5 || argc % 2 == 0)
        quit("Usage: puts CPU CPU BYTES PUTS [BYTES PUTS]..., with the largest size last.");
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, lines) == 0 ? fork() : -1;
    if (child < 0)
        quit("Cannot start the receiver.");
    struct end end = {.rank = child ? SENDER : RECEIVER};
    if (!child)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(lines[!end.rank]);
    pin(argv[1 + end.rank]);
    failure_hush(true);
    join(&end, strtoull(argv[argc - 2], NULL, 10), lines[end.rank]);

    uint64_t expected = 0;
    for (char **pair = argv + 3; *pair; pair += 2)
        measure(&end, strtoul(pair[0], NULL, 10), strtoull(pair[1], NULL, 10), &expected);
    if (!child)
        hear(&end, UINT64_MAX);
    network_close(end.network);
    int status;
    return wait(&status) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
