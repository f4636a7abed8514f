/* Step counters across the points where narrower ones would wrap. Getting there takes days, so
 * these tests move the counters by hand while all ranks are idle. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

static void set_counter(const struct rank *rank, enum counter counter, uint64_t step)
{
    const struct domain *domain = comm_domain(rank->comm->comm);
    for (uint32_t lane = 0; lane < domain->layout.lanes; lane++)
        rank->memory->write(domain->arenas[rank->rank] +
                                layout_counter(&domain->layout, lane, counter),
                            &step, sizeof step, rank->stream);
}

/* Every queue is empty, so all four of its counts are equal. */
static void set_queues(const struct rank *rank, uint64_t position)
{
    const struct domain *domain = comm_domain(rank->comm->comm);
    const uint64_t counts[] = {position, position, position, position};
    for (uint32_t lane = 0; lane < domain->layout.lanes; lane++)
        for (int peer = 0; peer < rank->ranks; peer++)
            rank->memory->write(domain->arenas[rank->rank] +
                                    layout_tally(&domain->layout, lane, peer, TALLY_FILLED),
                                counts, sizeof counts, rank->stream);
}

static void cross_wraps(struct rank *rank)
{
    static const int powers[] = {16, 24, 31, 32, 33};
    for (size_t i = 0; i < COUNT_OF(powers); i++) {
        rank_meet(rank);
        set_counter(rank, FLAG_COUNTER, (UINT64_C(1) << powers[i]) - 2);
        set_counter(rank, BULK_COUNTER, (UINT64_C(1) << powers[i]) - 2);
        set_queues(rank, (UINT64_C(1) << powers[i]) - 2 * CACHE_LINE_BYTES);
        rank_meet(rank);
        struct trial trials[] = {
            {ncclInt32, .count = 3000, .seed = 10 * i, .kind = MESSAGE, .peer = 1},
            {ncclInt32, ncclSum, 1500, .seed = 10 * i},
            {ncclInt32, .count = 500, .kind = ALLTOALL, .seed = 10 * i}};
        run_trials(rank, trials, COUNT_OF(trials));
    }
}

TestOnBoth(counters_cross_their_wraps)
{
    use_small_arena("2", "2K");
    force_algorithm(ALLREDUCE, "twoshot-flag");
    force_algorithm(ALLTOALL, "direct");
    run_job((struct job){memory, .ranks = 3, .body = cross_wraps});
}

/* Two long calls fill both slots. 2^32 steps later, after only short calls, the same flags come
 * round again, and must not find those lines. */
static void reuse_flags(struct rank *rank)
{
    struct trial short_calls[] = {{ncclInt32, ncclSum, .count = 1},
                                  {ncclInt32, ncclSum, .count = 1}};
    struct trial long_calls[] = {{ncclInt32, ncclSum, .count = 128},
                                 {ncclInt32, ncclSum, .count = 128}};
    run_trials(rank, short_calls, COUNT_OF(short_calls));
    run_trials(rank, long_calls, COUNT_OF(long_calls));
    rank_meet(rank);
    set_counter(rank, FLAG_COUNTER, UINT64_C(1) << 32);
    run_trials(rank, short_calls, COUNT_OF(short_calls));
    rank_meet(rank);

    const struct domain *domain = comm_domain(rank->comm->comm);
    for (uint64_t step = 2; step < 2 + FLAG_SLOTS; step++) {
        uint64_t words[1024];
        size_t bytes = rank->ranks * layout_flag_sender_pitch(&domain->layout);
        require(bytes <= sizeof words, "the arena is too large for this test");
        rank->memory->read(words,
                           domain->arenas[rank->rank] + layout_flag_slot(&domain->layout, 0, step),
                           bytes, rank->stream);
        for (size_t i = 0; i < bytes / sizeof *words; i++)
            require(words[i] >> 32 != (step | 1), "word %zu already has the flag of a later step",
                    i);
    }
    rank_meet(rank);
    long_calls[0].seed = long_calls[1].seed = 7;
    run_trials(rank, long_calls, COUNT_OF(long_calls));
}

TestOnBoth(old_flags_are_erased_before_they_recur)
{
    use_small_arena("1", "4K");
    force_algorithm(ALLREDUCE, "oneshot-flag");
    run_job((struct job){memory, .ranks = 2, .body = reuse_flags});
}
