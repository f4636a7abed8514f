/* Communicators are made, split, aborted and destroyed CYCLES times, and must leave nothing behind.
 */
#include "tests/support/census.h"
#include "tests/support/trial.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    RANKS = 3,
    HANG_SECONDS = 120,  /* for each cycle, in place of the limit for the job */
    WAYS = 4,            /* to end a cycle */
    SETTLING_MS = 20000, /* for threads that end by themselves */
};

struct holdings {
    long descriptors, threads, heap_bytes, mapped_bytes, device_bytes;
};

/* Besides the heap. Addresses with no memory behind them are left out: the simulator keeps those of
 * all that is freed, and checks reservations itself. */
static long mapped_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    require(maps, "cannot read /proc/self/maps");
    long bytes = 0;
    for (char line[PATH_MAX], *rest; fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (strncmp(rest, " ---", 4) != 0 && !strstr(rest, "[heap]"))
            bytes += (long)(end - start);
    }
    fclose(maps);
    return bytes;
}

static long device_bytes(const struct rank *rank)
{
    size_t unused = 0, total = 0;
#ifdef TUTTI_HAVE_CUDA
    if (rank->memory == &gpu_memory)
        DRIVER(cuMemGetInfo, &unused, &total);
#endif
    (void)rank;
    return (long)(total - unused);
}

static struct holdings holdings_of(const struct rank *rank)
{
    return (struct holdings){count_descriptors(), count_threads(), (long)mallinfo2().uordblks,
                             mapped_bytes(), device_bytes(rank)};
}

static bool exceeds(struct holdings now, struct holdings before)
{
    return now.descriptors > before.descriptors || now.threads > before.threads ||
           now.heap_bytes > before.heap_bytes || now.mapped_bytes > before.mapped_bytes ||
           now.device_bytes > before.device_bytes;
}

static void reduce(const struct rank *rank)
{
    run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 16}, 1);
}

/* The child spans both hosts, where there are two, and rank 1 is alone in its own. */
static void cycle(struct rank *rank, int number)
{
    alarm(HANG_SECONDS);
    ncclUniqueId *id = (ncclUniqueId *)rank->job->argument;
    if (rank->rank == number % RANKS)
        require_ok(ncclGetUniqueId(id));
    rank_meet(rank);
    rank->id = *id;
    require_ok(rank_join(rank, NULL));
    reduce(rank);

    struct rank child = *rank;
    require_ok(ncclCommSplit(rank->comm, rank->rank % 2, 0, &child.comm, NULL));
    require_ok(ncclCommUserRank(child.comm, &child.rank));
    require_ok(ncclCommCount(child.comm, &child.ranks));
    reduce(&child);
    rank_meet(rank);

    /* One is aborted and the other destroyed, in either order. Neighbours differ in the order. */
    ncclComm_t aborted = number % 2 ? child.comm : rank->comm;
    ncclComm_t destroyed = number % 2 ? rank->comm : child.comm;
    bool aborts_first = (number / 2 + rank->rank) % 2;
    require_ok(aborts_first ? ncclCommAbort(aborted) : ncclCommDestroy(destroyed));
    require_ok(aborts_first ? ncclCommDestroy(destroyed) : ncclCommAbort(aborted));
    rank->comm = NULL;
}

static struct holdings settle(const struct rank *rank, struct holdings goal)
{
    rank_meet(rank);
    struct holdings now = holdings_of(rank);
    for (int ms = 0; exceeds(now, goal) && ms < SETTLING_MS; ms += 20) {
        usleep(20 * 1000);
        now = holdings_of(rank);
    }
    rank_meet(rank);
    return now;
}

static void require_at_most(struct holdings now, struct holdings before, const char *when)
{
    require(
        !exceeds(now, before),
        "%s, there are %+ld descriptors, %+ld threads, and bytes: %+ld on the heap, %+ld mapped "
        "and %+ld on the GPU",
        when, now.descriptors - before.descriptors, now.threads - before.threads,
        now.heap_bytes - before.heap_bytes, now.mapped_bytes - before.mapped_bytes,
        now.device_bytes - before.device_bytes);
}

/* The first cycles leave what a process keeps for good: libraries, the machine's description and
 * the driver's own threads. */
static void go_round(struct rank *rank)
{
    const char *asked = getenv("CYCLES");
    long cycles = asked ? strtol(asked, NULL, 10) : 3 * WAYS;
    for (int number = 0; number < WAYS; number++)
        cycle(rank, number);
    rank_meet(rank);
    usleep(300 * 1000);
    struct holdings before = holdings_of(rank);
    rank_meet(rank);
    for (int number = 0; number < cycles; number++)
        cycle(rank, number);
    require_at_most(settle(rank, before), before, "after all cycles");
}

static void run_cycles(const struct memory *memory, const char *hosts)
{
    use_small_arena("2", "4096");
    run_job((struct job){memory, .ranks = RANKS, .processes = true, .joins_itself = true,
                         .body = go_round, .argument = share_with_children(sizeof(ncclUniqueId)),
                         .hosts = hosts});
}

TestOnBoth(cycles_in_one_domain)
{
    run_cycles(memory, NULL);
}

TestOnBoth(cycles_across_two_hosts)
{
    run_cycles(memory, "001");
}
