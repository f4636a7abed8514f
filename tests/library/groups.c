/* Sends, receives, and groups of many calls. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <unistd.h>

static struct trial message(int from, int to, size_t bytes)
{
    return (struct trial){ncclUint8,    .count = bytes, .kind = MESSAGE,
                          .root = from, .peer = to,     .misaligned = bytes % 3 == 1};
}

/* Both sides of a cache line, half a ring and a ring, and one that laps the rings many times. */
static const size_t lengths[] = {0, 1, 127, 128, 129, 767, 768, 769, 1536, 3073, 0, 20001, 16};

/* An uneven all-to-all, again and again, so that messages begin all around the rings. */
static void exchange_unevenly(struct rank *rank)
{
    struct trial trials[8 * 8];
    int pairs = rank->ranks * rank->ranks;
    for (int round = 0; round < 2 * (int)COUNT_OF(lengths) / rank->ranks + 2; round++) {
        for (int i = 0; i < pairs; i++) {
            trials[i] = message(i / rank->ranks, i % rank->ranks,
                                lengths[(5 * round + i) % COUNT_OF(lengths)]);
            trials[i].seed = 100 * (uint64_t)round;
            trials[i].in_place = trials[i].root == trials[i].peer && round % 2;
        }
        run_grouped(rank, trials, pairs);
    }
}

#define MESSAGES_ON(count)                                                             \
    TestOnBoth(messages_on_##count)                                                    \
    {                                                                                  \
        use_small_arena("2", "1K");                                                    \
        run_job((struct job){memory, count, .processes = (count) == 2 || (count) == 7, \
                             .body = exchange_unevenly});                              \
    }

MESSAGES_ON(1)
MESSAGES_ON(2)
MESSAGES_ON(3)
MESSAGES_ON(4)
MESSAGES_ON(7)
MESSAGES_ON(8)

static void send_large(struct rank *rank)
{
    struct trial trials[] = {message(0, 1, 1200000), message(1, 0, 700000), message(2, 1, 333333),
                             message(0, 1, 5),       message(2, 2, 600001), message(0, 1, 90000)};
    run_grouped(rank, trials, COUNT_OF(trials));
}

TestOnBoth(messages_large)
{
    setenv("NCCL_MAX_CTAS", "2", 1);
    run_job((struct job){memory, .ranks = 3, .body = send_large});
}

/* Rank 0 sends call by call and laps its rings, since the receivers are late. Rank 1 also goes call
 * by call, and rank 2 in one group, so a GPU's brief exchanges meet both kinds. Then all goes back.
 */
static void stream_short_messages(struct rank *rank)
{
    static const size_t short_lengths[] = {512, 0, 1, 256, 127, 16, 400, 129, 240};
    struct trial trials[64];
    for (int back = 0; back < 2; back++) {
        for (size_t i = 0; i < COUNT_OF(trials); i++) {
            int peer = 1 + (i >= COUNT_OF(trials) / 2);
            trials[i] = message(back ? peer : 0, back ? 0 : peer,
                                short_lengths[i % COUNT_OF(short_lengths)]);
            trials[i].seed = 100 * back + i;
            trial_prepare(rank, &trials[i]);
        }
        rank_meet(rank);
        if ((rank->rank == 0) == back)
            usleep(200000);
        require_ok(rank->rank == 2 ? ncclGroupStart() : ncclSuccess);
        for (size_t i = 0; i < COUNT_OF(trials); i++)
            trial_issue(rank, &trials[i]);
        require_ok(rank->rank == 2 ? ncclGroupEnd() : ncclSuccess);
        for (size_t i = 0; i < COUNT_OF(trials); i++) {
            trial_check(rank, &trials[i]);
            trial_release(rank, &trials[i]);
        }
    }
}

TestOnBoth(messages_short_and_many)
{
    use_small_arena("2", "1K");
    setenv("NCCL_MIN_CTAS", "2", 1);
    run_job((struct job){memory, .ranks = 3, .body = stream_short_messages});
}

/* Rank 0 groups what the others do call by call. None of it fits a ring, and rank 2 can send only
 * once rank 1 has sent everything, so rank 0 must not wait for the receive that it issued first. */
static void depend_on_the_last_call(struct rank *rank)
{
    struct trial trials[] = {message(1, 0, 9000), message(0, 1, 9000), message(1, 0, 7000),
                             message(1, 2, 9000), message(2, 0, 9000)};
    static const int reordered[] = {4, 1, 0, 2};
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i].seed = i;
        trial_prepare(rank, &trials[i]);
    }
    require_ok(rank->rank == 0 ? ncclGroupStart() : ncclSuccess);
    for (size_t i = 0; i < (rank->rank == 0 ? COUNT_OF(reordered) : COUNT_OF(trials)); i++)
        trial_issue(rank, &trials[rank->rank == 0 ? reordered[i] : (int)i]);
    require_ok(rank->rank == 0 ? ncclGroupEnd() : ncclSuccess);
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_check(rank, &trials[i]);
        trial_release(rank, &trials[i]);
    }
}

TestOnBoth(no_message_holds_up_another)
{
    use_small_arena("1", "1K");
    run_job((struct job){memory, .ranks = 3, .body = depend_on_the_last_call});
}

/* An all-gather made of steps, each of which passes on what the one before it brought. */
static void gather_by_doubling(struct rank *rank)
{
    enum { BLOCK = 5000 };
    char *all = rank->memory->allocate(4 * BLOCK), image[4 * BLOCK] = {0};
    memset(image + rank->rank * BLOCK, 'a' + rank->rank, BLOCK);
    rank->memory->write(all, image, sizeof image, rank->stream);
    require_ok(ncclGroupStart());
    for (int width = 1; width < 4; width *= 2) {
        int peer = rank->rank ^ width;
        require_ok(ncclGroupStart());
        require_ok(ncclRecv(all + (peer & -width) * BLOCK, width * BLOCK, ncclInt8, peer,
                            rank->comm, rank->stream));
        require_ok(ncclSend(all + (rank->rank & -width) * BLOCK, width * BLOCK, ncclInt8, peer,
                            rank->comm, rank->stream));
        require_ok(ncclGroupEnd());
    }
    require_ok(ncclGroupEnd());
    rank->memory->read(image, all, sizeof image, rank->stream);
    for (size_t i = 0; i < sizeof image; i++)
        require(image[i] == 'a' + (int)i / BLOCK, "byte %zu is wrong on rank %d", i, rank->rank);
    rank->memory->release(all);
}

TestOnBoth(inner_groups_may_pass_data_on)
{
    use_small_arena("3", "2K");
    run_job((struct job){memory, .ranks = 4, .body = gather_by_doubling});
}

static void misuse_self(struct rank *rank)
{
    char *data = rank->memory->allocate(16);
    require_result(ncclSend(data, 1, ncclInt8, rank->rank, rank->comm, rank->stream),
                   ncclInvalidUsage, "no matching ncclRecv");
    require_result(ncclRecv(NULL, 0, ncclInt8, rank->rank, rank->comm, rank->stream),
                   ncclInvalidUsage, "no matching ncclSend");
    require_ok(ncclGroupStart());
    require_ok(ncclSend(data, 2, ncclInt8, rank->rank, rank->comm, rank->stream));
    require_ok(ncclRecv(data + 8, 2, ncclInt32, rank->rank, rank->comm, rank->stream));
    require_result(ncclGroupEnd(), ncclInvalidUsage, "sends itself 2 bytes but receives 8");
    rank->memory->release(data);
    run_trials(rank, &(struct trial){ncclInt32, .count = 3}, 1);
}

TestOnBoth(a_send_to_self_needs_its_receive)
{
    run_job((struct job){memory, .ranks = 2, .body = misuse_self});
}

/* With `count` in the thousands, this takes several launches, which end at different messages on
 * different ranks. */
static void mix_calls(struct rank *rank)
{
    size_t count = *(const size_t *)rank->job->argument;
    struct trial *trials = host_memory.allocate(count * sizeof *trials);
    for (size_t i = 0; i < count; i++) {
        uint64_t choice = scramble(i);
        bool is_message = count > 1000 ? choice % 8 > 0 : choice % 2;
        trials[i] = (struct trial){
            .type = choice >> 8 & 1 ? ncclFloat32 : ncclInt8,
            .count = (choice >> 16) % (i % 5          ? 40
                                       : count > 1000 ? 700
                                                      : 3000),
            .kind = is_message ? MESSAGE : (choice >> 4) % MESSAGE,
            .root = (int)((choice >> 32) % (rank->ranks + 1) % rank->ranks),
            .peer = (int)((choice >> 40) % rank->ranks),
            .misaligned = choice >> 63,
        };
    }
    run_grouped(rank, trials, count);
    free(trials);
}

TestOnBoth(a_group_mixes_everything)
{
    static const size_t count = 150;
    use_small_arena("3", "2K");
    setenv("NCCL_MIN_CTAS", "1", 1);
    run_job((struct job){memory, .ranks = 1, .body = mix_calls, .argument = &count});
    run_job((struct job){memory, .ranks = 4, .body = mix_calls, .argument = &count});
    setenv("NCCL_PROTO", "Simple", 1);
    force_algorithm(ALLREDUCE, "multicast");
    force_algorithm(BROADCAST, "relay");
    force_algorithm(REDUCE, "twoshot");
    force_algorithm(ALLTOALL, "direct");
    run_job((struct job){memory, .ranks = 3, .body = mix_calls, .argument = &count});
}

TestOnBoth(a_group_may_exceed_a_launch)
{
    static const size_t count = 2500;
    use_small_arena("1", "1K");
    force_algorithm(ALLREDUCE, "twoshot-flag");
    run_job((struct job){memory, .ranks = 3, .body = mix_calls, .argument = &count});
}

/* As vLLM gathers and scatters tokens: in place for some roots, and nothing for one. */
static void call_once_per_root(struct rank *rank)
{
    struct trial trials[2 * 8];
    for (size_t scale = 1; scale <= 1000; scale *= 1000) {
        for (int i = 0; i < 2 * rank->ranks; i++)
            trials[i] = (struct trial){
                .type = ncclBfloat16,
                .count = i % rank->ranks == 2 ? 0 : 3 * scale + 7 * (size_t)i,
                .kind = i < rank->ranks ? BROADCAST : REDUCE,
                .root = i % rank->ranks,
                .in_place = i % 2,
                .misaligned = i % 3,
            };
        run_grouped(rank, trials, 2 * (size_t)rank->ranks);
        trials[rank->ranks].op = ncclMax;
        trials[rank->ranks + 1].op = PREMUL_SUM;
        run_grouped(rank, trials + rank->ranks, rank->ranks);
    }
}

TestOnBoth(one_call_per_root)
{
    use_small_arena("2", "2K");
    run_job((struct job){memory, .ranks = 5, .body = call_once_per_root});
    setenv("NCCL_PROTO", "Simple", 1);
    run_job((struct job){memory, .ranks = 5, .body = call_once_per_root});
}

static float simulate(const struct rank *rank, size_t count)
{
    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    void *nowhere = (void *)256;
    require_ok(ncclGroupStart());
    require_ok(
        ncclAllReduce(nowhere, nowhere, count, ncclFloat, ncclSum, rank->comm, rank->stream));
    require_ok(ncclSend(nowhere, count, ncclFloat, 1, rank->comm, rank->stream));
    require_ok(ncclGroupSimulateEnd(&info));
    return info.estimatedTime;
}

/* Only rank 0 does it, so a call that ran would put the ranks out of step. */
static void estimate(struct rank *rank)
{
    if (rank->rank == 0) {
        float small = simulate(rank, 1), large = simulate(rank, 1 << 28);
        require(small > 0 && large > 100 * small, "the estimates are %g and %g", small, large);
        require_ok(ncclGroupStart());
        require_result(ncclGroupSimulateEnd(&(ncclSimInfo_t){0}), ncclInvalidArgument,
                       "NCCL_SIM_INFO_INITIALIZER");
        require_result(ncclGroupEnd(), ncclInvalidUsage, "no group is open");
    }
    run_trials(rank, &(struct trial){ncclInt32, .count = 3}, 1);
}

TestOnBoth(a_simulated_group_runs_nothing)
{
    run_job((struct job){memory, .ranks = 2, .body = estimate});
}
