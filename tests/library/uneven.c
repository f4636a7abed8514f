/* The uneven all-to-alls. Any rank can work out any other's counts and bytes. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

enum { GUARD_BYTES = 64, UNTOUCHED = 0xA5 };

enum spread { RANDOM, ALL_TO_ONE, ONE_TO_ALL, NOTHING, SPREADS };

struct traffic {
    enum spread spread;
    size_t most_rows; /* from one rank to another */
    size_t row_bytes;
    uint64_t seed;
};

static int64_t rows_between(const struct traffic *traffic, int ranks, int from, int to)
{
    int chosen = (int)(traffic->seed % ranks);
    uint64_t dice = scramble(traffic->seed << 20 | (uint64_t)from << 10 | to);
    switch (traffic->spread) {
    case RANDOM: return dice % 4 ? (int64_t)((dice >> 8) % (traffic->most_rows + 1)) : 0;
    case ALL_TO_ONE: return to == chosen ? (int64_t)traffic->most_rows : 0;
    case ONE_TO_ALL: return from == chosen ? (int64_t)traffic->most_rows : 0;
    default: return 0;
    }
}

static void write_block(const struct traffic *traffic, int from, int to, size_t bytes, char *block)
{
    uint64_t salt = scramble(traffic->seed << 20 | (uint64_t)to << 10 | from);
    for (size_t i = 0; i < bytes; i++)
        block[i] = (char)scramble(salt + i);
}

/* One rank's blocks to send, or those that it should receive, and the bytes around them. */
struct side {
    size_t counts[MAX_TEST_RANKS], starts[MAX_TEST_RANKS], rows; /* all in rows */
    size_t bytes;
    char *image; /* on the host */
};

/* Packed, the blocks follow each other. Otherwise they are in reverse order, a row apart. */
static struct side side_of(const struct rank *rank, const struct traffic *traffic, bool sends,
                           bool packed)
{
    struct side side = {.rows = 0};
    for (int i = 0; i < rank->ranks; i++) {
        int peer = packed ? i : rank->ranks - 1 - i;
        side.counts[peer] = sends ? rows_between(traffic, rank->ranks, rank->rank, peer)
                                  : rows_between(traffic, rank->ranks, peer, rank->rank);
        side.starts[peer] = side.rows;
        side.rows += side.counts[peer] + (!packed && side.counts[peer]);
    }
    side.bytes = side.rows * traffic->row_bytes + 2 * GUARD_BYTES;
    side.image = memset(malloc(side.bytes), UNTOUCHED, side.bytes);
    for (int peer = 0; peer < rank->ranks; peer++)
        write_block(traffic, sends ? rank->rank : peer, sends ? peer : rank->rank,
                    side.counts[peer] * traffic->row_bytes,
                    side.image + GUARD_BYTES + side.starts[peer] * traffic->row_bytes);
    return side;
}

static void blank(const struct rank *rank, char *buffer, size_t bytes)
{
    char *image = memset(malloc(bytes), UNTOUCHED, bytes);
    rank->memory->write(buffer, image, bytes, rank->stream);
    free(image);
}

static char *blank_buffer(const struct rank *rank, size_t bytes)
{
    char *buffer = rank->memory->allocate(bytes);
    blank(rank, buffer, bytes);
    return buffer;
}

static void require_bytes(const struct rank *rank, const void *buffer, const void *wanted,
                          size_t bytes, const char *what)
{
    char *found = malloc(bytes);
    rank->memory->read(found, buffer, bytes, rank->stream);
    for (size_t i = 0; i < bytes; i++)
        require(found[i] == ((const char *)wanted)[i], "byte %zu of %s is wrong", i, what);
    free(found);
}

static char *rows_in(char *buffer, const struct side *side)
{
    return side->rows ? buffer + GUARD_BYTES : NULL;
}

/* ---- Counts on the host ---- */

struct swap {
    const struct traffic *traffic;
    struct side send, recv;
    char *from, *to;
};

static struct swap swap_open(const struct rank *rank, const struct traffic *traffic)
{
    struct swap swap = {traffic, side_of(rank, traffic, true, false),
                        .recv = side_of(rank, traffic, false, false)};
    swap.from = rank->memory->allocate(swap.send.bytes);
    swap.to = blank_buffer(rank, swap.recv.bytes);
    rank->memory->write(swap.from, swap.send.image, swap.send.bytes, rank->stream);
    return swap;
}

static void swap_issue(const struct rank *rank, const struct swap *swap)
{
    static __typeof__(tuttiAlltoAllv) *const names[] = {tuttiAlltoAllv, ncclAlltoAllv,
                                                        ncclAllToAllv};
    require_ok(names[(swap->traffic->seed + rank->rank) % COUNT_OF(names)](
        rows_in(swap->from, &swap->send), swap->send.counts, swap->send.starts,
        rows_in(swap->to, &swap->recv), swap->recv.counts, swap->recv.starts,
        swap->traffic->row_bytes == 1 ? ncclInt8 : ncclFloat32, rank->comm, rank->stream));
}

static void swap_check_and_close(const struct rank *rank, const struct swap *swap)
{
    require_bytes(rank, swap->to, swap->recv.image, swap->recv.bytes, "recvbuff");
    rank->memory->release(swap->from);
    rank->memory->release(swap->to);
    free(swap->send.image);
    free(swap->recv.image);
}

static void try_host_counts(const struct rank *rank, const struct traffic *traffic)
{
    struct swap swap = swap_open(rank, traffic);
    swap_issue(rank, &swap);
    swap_check_and_close(rank, &swap);
}

/* ---- Counts on the device: there and back again ---- */

struct journey {
    size_t row_bytes;
    size_t rows[2];     /* of room: at home, and away */
    char *buffers[3];   /* home, away, and home again */
    int64_t *counts[3]; /* likewise */
};

static size_t journey_bytes(const struct journey *journey, int stop)
{
    return journey->rows[stop % 2] * journey->row_bytes + 2 * GUARD_BYTES;
}

static struct journey journey_open(const struct rank *rank, size_t row_bytes, size_t home_rows,
                                   size_t away_rows)
{
    struct journey journey = {row_bytes, .rows = {home_rows, away_rows}};
    for (int stop = 0; stop < 3; stop++) {
        journey.buffers[stop] = blank_buffer(rank, journey_bytes(&journey, stop));
        journey.counts[stop] = (int64_t *)blank_buffer(rank, rank->ranks * sizeof(int64_t));
    }
    return journey;
}

static void journey_close(const struct rank *rank, const struct journey *journey)
{
    for (int stop = 0; stop < 3; stop++) {
        rank->memory->release(journey->buffers[stop]);
        rank->memory->release(journey->counts[stop]);
    }
}

static ncclResult_t journey_leg(const struct rank *rank, const struct journey *journey, int leg)
{
    size_t from = journey->rows[leg], to = journey->rows[!leg];
    return tuttiAlltoAllvDevice(
        from ? journey->buffers[leg] + GUARD_BYTES : NULL, journey->counts[leg], from,
        to ? journey->buffers[leg + 1] + GUARD_BYTES : NULL, journey->counts[leg + 1], to,
        journey->row_bytes, rank->comm, rank->stream);
}

static void journey_load(const struct rank *rank, const struct journey *journey,
                         const struct traffic *traffic)
{
    struct side home = side_of(rank, traffic, true, true);
    for (int stop = 1; stop < 3; stop++)
        blank(rank, journey->buffers[stop], journey_bytes(journey, stop));
    rank->memory->write(journey->buffers[0], home.image, home.bytes, rank->stream);
    rank->memory->write(journey->counts[0], home.counts, rank->ranks * sizeof(int64_t),
                        rank->stream);
    free(home.image);
}

static void journey_check(const struct rank *rank, const struct journey *journey,
                          const struct traffic *traffic)
{
    for (int stop = 1; stop < 3; stop++) {
        struct side side = side_of(rank, traffic, stop == 2, true);
        require_bytes(rank, journey->counts[stop], side.counts, rank->ranks * sizeof(int64_t),
                      "recvcounts");
        require_bytes(rank, journey->buffers[stop], side.image, side.bytes, "recvbuff");
        free(side.image);
    }
}

/* The buffers have not a row to spare. */
static struct journey journey_for(const struct rank *rank, const struct traffic *traffic)
{
    size_t home = 0, away = 0;
    for (int peer = 0; peer < rank->ranks; peer++) {
        home += rows_between(traffic, rank->ranks, rank->rank, peer);
        away += rows_between(traffic, rank->ranks, peer, rank->rank);
    }
    struct journey journey = journey_open(rank, traffic->row_bytes, home, away);
    journey_load(rank, &journey, traffic);
    return journey;
}

static void try_device_counts(const struct rank *rank, const struct traffic *traffic)
{
    struct journey journey = journey_for(rank, traffic);
    require_ok(journey_leg(rank, &journey, 0));
    require_ok(journey_leg(rank, &journey, 1));
    journey_check(rank, &journey, traffic);
    journey_close(rank, &journey);
}

/* ---- Results ---- */

static void require_domains(const struct rank *rank)
{
    const char *hosts = rank->job->hosts;
    uint32_t domains = rank->comm->comm->model.cluster.domains;
    require((domains > 1) == (hosts != NULL), "there are %u domains", domains);
}

/* Rows of an odd length are misaligned, and the longest blocks need every lane and lap the rings.
 */
static void try_every_spread(struct rank *rank)
{
    require_domains(rank);
    for (enum spread spread = 0; spread < SPREADS; spread++) {
        try_host_counts(rank, &(struct traffic){spread, 900, spread % 2 ? 1 : 4, spread + 1});
        try_device_counts(rank, &(struct traffic){spread, 9, spread % 2 ? 37 : 256, spread + 5});
    }
    try_device_counts(rank, &(struct traffic){ONE_TO_ALL, 5, 7168, 2});
}

static void run_on(const struct memory *memory, int ranks, const char *hosts,
                   void (*body)(struct rank *))
{
    use_small_arena("2", "2K");
    run_job((struct job){memory, ranks, .hosts = hosts, .body = body, .name = hosts});
}

TestOnBoth(uneven_in_one_domain)
{
    run_on(memory, 1, NULL, try_every_spread);
    run_on(memory, 3, NULL, try_every_spread);
    run_on(memory, 8, NULL, try_every_spread);
}

TestOnBoth(uneven_across_domains)
{
    run_on(memory, 5, "01201", try_every_spread);
}

static void try_once(struct rank *rank)
{
    require_domains(rank);
    try_device_counts(rank, &(struct traffic){RANDOM, *(const size_t *)rank->job->argument, 48, 3});
}

TestOnBoth(uneven_with_the_default_arena)
{
    run_job((struct job){memory, 2, .body = try_once, .argument = &(size_t){20000}});
}

Test(host, uneven_with_more_ranks_than_queues)
{
    char hosts[75] = "";
    for (size_t rank = 0; rank < sizeof hosts - 1; rank++)
        hosts[rank] = (char)('0' + (rank >= 70));
    use_small_arena("1", "16K");
    run_job((struct job){&host_memory, sizeof hosts - 1, .hosts = hosts, .body = try_once,
                         .argument = &(size_t){3}});
}

static void try_in_a_group(struct rank *rank)
{
    struct traffic traffic = {RANDOM, 20, 100, 9}, words = {RANDOM, 200, 4, 8};
    struct swap swap = swap_open(rank, &words);
    struct trial trials[] = {{ncclInt32, ncclSum, .count = 300},
                             {ncclInt8, .count = 700, .kind = MESSAGE, .peer = rank->ranks - 1},
                             {ncclInt32, .count = 500, .kind = ALLGATHER}};
    struct journey journey = journey_for(rank, &traffic);
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trial_prepare(rank, &trials[i]);
    require_ok(ncclGroupStart());
    swap_issue(rank, &swap);
    for (int i = 0; i < 3; i++) {
        trial_issue(rank, &trials[i]);
        if (i < 2)
            require_ok(journey_leg(rank, &journey, i));
    }
    require_ok(ncclGroupEnd());
    swap_check_and_close(rank, &swap);
    journey_check(rank, &journey, &traffic);
    journey_close(rank, &journey);
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_check(rank, &trials[i]);
        trial_release(rank, &trials[i]);
    }
}

TestOnBoth(uneven_in_a_group)
{
    run_on(memory, 3, NULL, try_in_a_group);
    run_on(memory, 3, "010", try_in_a_group);
}

#ifdef TUTTI_HAVE_CUDA

static void replay_with_new_counts(struct rank *rank)
{
    struct traffic traffic = {.most_rows = 6, .row_bytes = 528}, words = {RANDOM, 200, 4, 8};
    struct swap swap = swap_open(rank, &words);
    size_t room = rank->ranks * traffic.most_rows, nodes;
    struct journey journey = journey_open(rank, traffic.row_bytes, room, room);
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    require_ok(journey_leg(rank, &journey, 0));
    swap_issue(rank, &swap);
    require_ok(journey_leg(rank, &journey, 1));
    CUgraphExec replay = end_capture(rank->stream, &nodes);
    for (traffic.seed = 0; traffic.seed <= SPREADS; traffic.seed++) {
        traffic.spread = traffic.seed % SPREADS;
        journey_load(rank, &journey, &traffic);
        DRIVER(cuGraphLaunch, replay, rank->stream);
        journey_check(rank, &journey, &traffic);
    }
    DRIVER(cuGraphExecDestroy, replay);
    swap_check_and_close(rank, &swap);
    journey_close(rank, &journey);
}

Test(gpu, uneven_graphs_replay_with_new_counts)
{
    run_on(&gpu_memory, 4, NULL, replay_with_new_counts);
    run_on(&gpu_memory, 4, "0011", replay_with_new_counts);
}

#endif

/* ---- Faults ---- */

/* Every rank sends EACH rows to every rank, but for the last rank's count for rank 0. */
enum { EACH = 10, FAULT_ROW_BYTES = 4096 };

struct fault {
    int64_t count;
    size_t spare_rows; /* in sendbuff */
    const char *text;
};

/* Between domains, the news that a rank has ended may overtake the reason. */
static void require_failure(const struct rank *rank, ncclResult_t result)
{
    const struct fault *fault = rank->job->argument;
    if (!rank->job->hosts || result != ncclRemoteError)
        require_result(result, ncclInvalidArgument, fault->text);
}

static void suffer_fault(struct rank *rank)
{
    const struct fault *fault = rank->job->argument;
    size_t rows = rank->ranks * EACH;
    struct journey journey = journey_open(rank, FAULT_ROW_BYTES, rows + fault->spare_rows, rows);
    int64_t counts[MAX_TEST_RANKS], zeros[MAX_TEST_RANKS] = {0};
    for (int peer = 0; peer < rank->ranks; peer++)
        counts[peer] = rank->rank == rank->ranks - 1 && peer == 0 ? fault->count : EACH;
    char *data = calloc(1, journey_bytes(&journey, 0)), guard[GUARD_BYTES];
    rank->memory->write(journey.buffers[0], data, journey_bytes(&journey, 0), rank->stream);
    rank->memory->write(journey.counts[0], counts, rank->ranks * sizeof *counts, rank->stream);
    free(data);

    ncclResult_t result = journey_leg(rank, &journey, 0);
    if (rank->memory == &host_memory || result != ncclSuccess)
        require_failure(rank, result);
    require_bytes(rank, journey.counts[1], zeros, rank->ranks * sizeof *zeros, "recvcounts");
    memset(guard, UNTOUCHED, sizeof guard);
    require_bytes(rank, journey.buffers[1], guard, sizeof guard, "the guard before");
    require_bytes(rank, journey.buffers[1] + GUARD_BYTES + rows * FAULT_ROW_BYTES, guard,
                  sizeof guard, "the guard after");
    require_ok(ncclCommGetAsyncError(rank->comm, &result));
    require_failure(rank, result);
    require_failure(rank, journey_leg(rank, &journey, 0));
    rank_meet(rank);
    journey_close(rank, &journey);
}

static void run_fault(const struct memory *memory, int ranks, const char *hosts, struct fault fault)
{
    use_small_arena("2", "2K");
    run_job((struct job){memory, ranks, .hosts = hosts, .body = suffer_fault, .argument = &fault,
                         .name = fault.text});
}

TestOnBoth(uneven_counts_that_do_not_fit_end_all_ranks)
{
    struct fault one_too_many = {
        EACH + 1, 1, "rank 2 sends 11 rows to rank 0, which has room for 30 and gets 20"};
    run_fault(memory, 3, NULL, one_too_many);
    run_fault(memory, 3, "010", one_too_many);
    run_fault(memory, 3, "001", (struct fault){-1, 0, "rank 2's count for rank 0 is -1,"});
    run_fault(memory, 3, NULL, (struct fault){EACH + 1, 0, "rank 2's count for rank 2 is 10,"});
    run_fault(memory, 2, NULL, (struct fault){INT64_MAX, 0, "rank 1's count for rank 0 is 9223"});
    run_fault(memory, 1, NULL, (struct fault){EACH + 1, 1, "rank 0 sends 11 rows to rank 0"});
}

static void refuse_arguments(struct rank *rank)
{
    int64_t counts[3] = {0};
    char rows[32] = "";
    size_t zero = 0, one = 1, two = 2, huge = SIZE_MAX / 2;
    ncclComm_t comm = rank->comm;
#define REFUSED(call, text) require_result(call, ncclInvalidArgument, text)
    REFUSED(ncclAlltoAllv(NULL, &one, &zero, rows, &one, &zero, ncclInt8, comm, NULL),
            "ncclAlltoAllv: sendbuff is NULL");
    REFUSED(tuttiAlltoAllv(rows, &one, NULL, rows, &one, &one, ncclInt8, comm, NULL), "sdispls");
    REFUSED(tuttiAlltoAllv(rows, &one, &huge, rows, &one, &one, ncclInt32, comm, NULL), "longer");
    REFUSED(tuttiAlltoAllv(rows, &two, &zero, rows, &two, &one, ncclInt8, comm, NULL), "overlap");
    REFUSED(tuttiAlltoAllv(rows, &one, &zero, rows, &one, &one, 99, comm, NULL), "99");
    require_result(tuttiAlltoAllv(rows, &one, &zero, rows, &two, &two, ncclInt8, comm, NULL),
                   ncclInvalidUsage, "sends itself 1 bytes but receives 2");
    require_ok(tuttiAlltoAllv(rows, &two, &one, rows, &two, &one, ncclInt8, comm, NULL));

    REFUSED(tuttiAlltoAllvDevice(rows, counts, 1, NULL, counts + 1, 1, 8, comm, NULL), "recvbuff");
    REFUSED(tuttiAlltoAllvDevice(NULL, NULL, 0, NULL, counts, 0, 8, comm, NULL), "sendcounts");
    REFUSED(tuttiAlltoAllvDevice(NULL, counts, 0, NULL, counts + 1, 0, 0, comm, NULL), "rowBytes");
    REFUSED(tuttiAlltoAllvDevice(NULL, counts, 0, NULL, counts, 0, 8, comm, NULL), "overlaps");
    REFUSED(tuttiAlltoAllvDevice(rows, counts, 2, rows + 8, counts + 1, 2, 8, comm, NULL),
            "overlaps");
    REFUSED(tuttiAlltoAllvDevice(rows, counts, huge, NULL, counts + 1, 0, 8, comm, NULL), "longer");
    require_ok(tuttiAlltoAllvDevice(NULL, counts, 0, NULL, counts + 1, 0, 8, comm, NULL));
#undef REFUSED
}

Test(host, uneven_bad_arguments_are_refused)
{
    run_job((struct job){&host_memory, 1, .body = refuse_arguments});
}
