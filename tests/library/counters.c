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
        set_counter(rank, STAMP_COUNTER, (UINT64_C(1) << powers[i]) - 2);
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

static void call_twice_at(const struct rank *rank, uint64_t step, size_t count)
{
    struct trial calls[] = {{ncclInt32, ncclSum, count, .seed = step},
                            {ncclInt32, ncclSum, count, .seed = step}};
    set_counter(rank, FLAG_COUNTER, step);
    run_trials(rank, calls, COUNT_OF(calls));
    rank_meet(rank);
}

/* Two long calls fill both slots. 2^32 steps later, after only short calls, the same flags come
 * round again. By then those lines must be gone, since a receiver may look before its sender acts.
 */
static void reuse_flags(struct rank *rank)
{
    const struct domain *domain = comm_domain(rank->comm->comm);
    for (uint64_t first = 0; first < UINT64_C(1) << 33; first += UINT64_C(3) << 31) {
        call_twice_at(rank, first, 128);
        call_twice_at(rank, first + (UINT64_C(1) << 31), 1);
        for (uint64_t step = first; step < first + FLAG_SLOTS; step++) {
            uint64_t words[1024];
            size_t bytes = rank->ranks * layout_flag_sender_pitch(&domain->layout);
            require(bytes <= sizeof words, "the arena is too large for this test");
            rank->memory->read(
                words, domain->arenas[rank->rank] + layout_flag_slot(&domain->layout, 0, step),
                bytes, rank->stream);
            for (size_t i = 0; i < bytes / sizeof *words; i++)
                require(words[i] >> 32 != ((uint32_t)step | 1),
                        "word %zu already has the flag of a later step", i);
        }
        rank_meet(rank);
        call_twice_at(rank, first + (UINT64_C(1) << 32), 128);
    }
}

TestOnBoth(old_flags_are_erased_before_they_recur)
{
    use_small_arena("1", "4K");
    force_algorithm(ALLREDUCE, "oneshot-flag");
    run_job((struct job){memory, .ranks = 2, .body = reuse_flags});
}
