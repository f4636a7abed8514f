/* The cost model's choices, and the geometry that kernels take on trust. */
#include "algorithms/blocks.h"
#include "algorithms/schedule.h"
#include "src/comm/agreement.h"
#include "tests/support/reference.h"

#include <criterion/criterion.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* What GPUs on a switch would agree on, with the current environment. */
static struct model gpu_model(uint32_t generation, uint32_t ranks)
{
    struct profile profiles[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < ranks; rank++) {
        profiles[rank] = (struct profile){.on_gpu = true,
                                          .multicast = true,
                                          .nvlink = true,
                                          .rungs = rungs_from(RUNG_VMM),
                                          .generation = generation,
                                          .resident_teams = 132,
                                          .uuid = {rank}};
        cr_assert_eq(settings_read(&profiles[rank].settings), STATUS_OK);
        settings_fit(&profiles[rank].settings, (struct audience){ranks, .on_gpu = true});
    }
    struct model model;
    uint32_t leaders[MAX_DOMAIN_RANKS];
    cr_assert_eq(agree(profiles, ranks, 0, leaders, &model), STATUS_OK);
    return model;
}

static struct model h100_model(uint32_t ranks)
{
    return gpu_model(9, ranks);
}

static struct plan plan_for(const struct model *model, enum collective collective, uint64_t bytes,
                            enum type type, enum op op)
{
    bool rooted = collective == COLLECTIVE_REDUCE || collective >= COLLECTIVE_GATHER;
    struct call call = {collective, .bytes = bytes, .root = rooted ? 0 : NO_ROOT,
                        .reduction = reduction_make(type, op, model->layout.ranks)};
    return plan_call(model, &call);
}

static enum algorithm allreduce_for(const struct model *model, uint64_t bytes, enum type type,
                                    enum op op)
{
    return plan_for(model, COLLECTIVE_ALLREDUCE, bytes, type, op).work.algorithm;
}

Test(plan, each_algorithm_has_its_range_on_8_gpus)
{
    struct model model = h100_model(8);
    cr_assert_eq(allreduce_for(&model, 2, TYPE_BF16, OP_SUM), REDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, 32 * KIB, TYPE_BF16, OP_SUM), REDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, 256 * KIB, TYPE_BF16, OP_SUM), REDUCE_TWOSHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, MIB, TYPE_BF16, OP_SUM), REDUCE_TWOSHOT);
    cr_assert_eq(allreduce_for(&model, 16 * MIB, TYPE_BF16, OP_SUM), REDUCE_MULTICAST);
    cr_assert_eq(plan_for(&model, COLLECTIVE_ALLTOALL, KIB, TYPE_U8, OP_SUM).work.algorithm,
                 COPY_DIRECT_FLAG);
    cr_assert_eq(plan_for(&model, COLLECTIVE_ALLTOALL, MIB, TYPE_U8, OP_SUM).work.algorithm,
                 COPY_DIRECT);
}

/* Flag steps do not overlap, so each further one is another hop. */
static uint64_t hops_of(struct plan plan)
{
    const struct work *work = &plan.work;
    uint64_t steps = divide_up(work->bytes, (uint64_t)work->lanes * work->chunk_bytes);
    return steps * (work->algorithm == REDUCE_MULTICAST              ? 4
                    : strstr(algorithm_name(work->algorithm), "two") ? 2
                                                                     : 1);
}

Test(plan, every_size_keeps_to_its_hops_on_8_gpus_of_every_generation)
{
    static const enum collective of_blocks[] = {COLLECTIVE_ALLTOALL, COLLECTIVE_ALLGATHER,
                                                COLLECTIVE_REDUCESCATTER};
    for (uint32_t generation = 8; generation <= 10; generation++) {
        struct model model = gpu_model(generation, 8);
        for (uint64_t bytes = 128; bytes <= MIB; bytes += 128) {
            struct plan plan = plan_for(&model, COLLECTIVE_ALLREDUCE, bytes, TYPE_BF16, OP_SUM);
            bool kept = hops_of(plan) <= (bytes <= 32 * KIB ? 1 : 2) &&
                        (bytes > 256 * KIB || algorithm_uses_flags(plan.work.algorithm));
            for (size_t i = 0; i < COUNT_OF(of_blocks); i++)
                kept &= hops_of(plan_for(&model, of_blocks[i], bytes / 8, TYPE_BF16, OP_SUM)) == 1;
            if (!kept)
                cr_assert_fail("%lu bytes on generation %u", bytes, generation);
        }
    }
}

Test(plan, ranges_pick_by_the_whole_buffer_for_their_communicators)
{
    setenv("NCCL_TUTTI_ALLREDUCE_ALGO",
           "2 gpus: multicast to 1K; 8 cpus: oneshot; 8 gpus: twoshot to 1K, multicast to 4K", 1);
    setenv("NCCL_TUTTI_ALLGATHER_ALGO", "direct to 8K", 1);
    struct model two = h100_model(2), four = h100_model(4), eight = h100_model(8);
    cr_assert_eq(allreduce_for(&two, KIB, TYPE_F32, OP_SUM), REDUCE_MULTICAST);
    cr_assert_eq(allreduce_for(&four, KIB, TYPE_F32, OP_SUM), REDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&eight, KIB, TYPE_F32, OP_SUM), REDUCE_TWOSHOT);
    cr_assert_eq(allreduce_for(&eight, KIB + 4, TYPE_F32, OP_SUM), REDUCE_MULTICAST);
    cr_assert_eq(allreduce_for(&eight, KIB + 4, TYPE_F32, OP_MAX), REDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&eight, 4 * KIB + 4, TYPE_F32, OP_SUM), REDUCE_ONESHOT_FLAG);
    for (uint64_t block = KIB; block <= KIB + 1; block++)
        cr_assert_eq(plan_for(&eight, COLLECTIVE_ALLGATHER, block, TYPE_U8, OP_SUM).work.algorithm,
                     block == KIB ? COPY_DIRECT : COPY_DIRECT_FLAG);

    setenv("NCCL_TUTTI_REPRODUCIBLE", "1", 1);
    eight = h100_model(8);
    cr_assert_eq(allreduce_for(&eight, 2 * KIB, TYPE_F32, OP_SUM), REDUCE_ONESHOT_FLAG);
}

Test(plan, the_switch_gets_only_what_it_sums_as_we_do)
{
    setenv("NCCL_TUTTI_ALLREDUCE_ALGO", "multicast", 1);
    struct model eight = h100_model(8), seven = h100_model(7);
    for (enum type type = 0; type < TYPE_COUNT; type++) {
        for (enum op op = 0; op < OP_COUNT; op++) {
            bool wide_range = type == TYPE_BF16 || type == TYPE_F32;
            bool sums = op == OP_SUM && (wide_range || type == TYPE_F16);
            cr_assert_eq(allreduce_for(&seven, KIB, type, op),
                         sums ? REDUCE_MULTICAST : REDUCE_TWOSHOT);
            cr_assert_eq(allreduce_for(&eight, KIB, type, op),
                         sums || (op == OP_AVERAGE && wide_range) ? REDUCE_MULTICAST
                                                                  : REDUCE_TWOSHOT);
        }
    }
}

Test(plan, multicast_is_left_to_groups_that_gain)
{
    cr_assert_not(h100_model(2).multicast);
    cr_assert_not(h100_model(3).multicast);
    cr_assert(h100_model(8).multicast);
    setenv("NCCL_NVLS_ENABLE", "0", 1);
    cr_assert_not(h100_model(8).multicast);
}

Test(plan, the_default_arena_is_under_64_mib)
{
    for (uint32_t ranks = 2; ranks <= MAX_DOMAIN_RANKS; ranks++) {
        struct model model = h100_model(ranks);
        cr_assert_lt(layout_bytes(&model.layout), 62 * MIB);
    }
}

static bool fits(const struct layout *layout, struct plan plan)
{
    const struct work *work = &plan.work;
    uint32_t halves = blocks_needed(work->algorithm, layout->ranks) ? 2 : 1;
    bool in_slot = algorithm_uses_flags(plan.work.algorithm)
                       ? 2 * work->part_bytes <= halves * layout_flag_half_bytes(layout)
                       : work->part_bytes <= halves * layout->part_capacity;
    return in_slot && work->part_bytes % VECTOR_BYTES == 0 && work->lanes >= 1 &&
           work->lanes <= layout->lanes && (work->lanes - 1ul) * work->chunk_bytes < work->bytes;
}

/* Every word of the setting must name an algorithm, whose parts fit their slots at any size. */
static void check_forcing(enum setting setting, enum collective collective)
{
    const char *word;
    for (int64_t place = 1; (word = setting_word(setting, place)); place++) {
        setenv(setting_name(setting), word, 1);
        for (uint32_t ranks = 2; ranks <= MAX_DOMAIN_RANKS; ranks += 5) {
            setenv("NCCL_TUTTI_CHUNK_SIZE", ranks % 3 ? "128K" : ranks % 2 ? "1111" : "16M", 1);
            struct model model = h100_model(ranks);
            for (uint64_t i = 0; i < 400; i++) {
                uint64_t bytes = 1 + scramble(i) % (UINT64_C(2) << i % 40);
                struct plan plan = plan_for(&model, collective, bytes, TYPE_F32, OP_SUM);
                if (strcmp(algorithm_name(plan.work.algorithm), word) != 0 ||
                    !fits(&model.layout, plan))
                    cr_assert_fail("%s on %u ranks and %lu bytes", word, ranks, bytes);
            }
        }
    }
}

Test(plan, forced_plans_fit_the_arena)
{
    check_forcing(SETTING_ALLREDUCE_ALGO, COLLECTIVE_ALLREDUCE);
    check_forcing(SETTING_ALLTOALL_ALGO, COLLECTIVE_ALLTOALL);
    check_forcing(SETTING_ALLGATHER_ALGO, COLLECTIVE_ALLGATHER);
    check_forcing(SETTING_REDUCESCATTER_ALGO, COLLECTIVE_REDUCESCATTER);
    check_forcing(SETTING_GATHER_ALGO, COLLECTIVE_GATHER);
    check_forcing(SETTING_SCATTER_ALGO, COLLECTIVE_SCATTER);
    check_forcing(SETTING_BROADCAST_ALGO, COLLECTIVE_BROADCAST);
    check_forcing(SETTING_REDUCE_ALGO, COLLECTIVE_REDUCE);
}

Test(plan, large_rooted_calls_cross_each_link_once)
{
    struct model model = h100_model(8);
    cr_assert_eq(plan_for(&model, COLLECTIVE_BROADCAST, 16 * MIB, TYPE_U8, OP_SUM).work.algorithm,
                 COPY_RELAY);
    cr_assert_eq(plan_for(&model, COLLECTIVE_REDUCE, 16 * MIB, TYPE_F32, OP_SUM).work.algorithm,
                 REDUCE_TWOSHOT);
}

Test(plan, nccl_variables_narrow_the_choice)
{
    setenv("NCCL_PROTO", "^LL,LL128;broadcast:LL", 1);
    setenv("NCCL_ALGO", "ring", 1);
    struct model model = h100_model(8);
    cr_assert_eq(allreduce_for(&model, 2, TYPE_BF16, OP_SUM), REDUCE_ONESHOT);
    cr_assert_eq(allreduce_for(&model, 16 * MIB, TYPE_BF16, OP_SUM), REDUCE_TWOSHOT);
    cr_assert_eq(plan_for(&model, COLLECTIVE_BROADCAST, MIB, TYPE_U8, OP_SUM).work.algorithm,
                 COPY_DIRECT_FLAG);
}

Test(plan, reproducible_mode_keeps_all_but_the_switch)
{
    setenv("NCCL_ALGO", "allreduce:tree", 1);
    struct model model = h100_model(8);
    cr_assert_eq(allreduce_for(&model, KIB, TYPE_BF16, OP_SUM), REDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, 256 * KIB, TYPE_BF16, OP_SUM), REDUCE_TWOSHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, 16 * MIB, TYPE_BF16, OP_SUM), REDUCE_TWOSHOT);
}

Test(plan, a_call_has_wishes)
{
    struct model model = h100_model(8);
    struct call call = {.bytes = 16 * MIB,
                        .root = NO_ROOT,
                        .reduction = reduction_make(TYPE_F32, OP_SUM, 8),
                        .wishes = {.max_lanes = 3, .algorithms = 1 << REDUCE_ONESHOT}};
    struct work work = plan_call(&model, &call).work;
    cr_assert(work.algorithm == REDUCE_ONESHOT && work.lanes == 3);
}

/* The batches and works that rank 0 of 8 makes of the calls. */
static void check_schedule(const struct call *calls, size_t count, int batches, uint32_t works)
{
    static union batch batch;
    struct model model = h100_model(8);
    struct schedule schedule;
    cr_assert_eq(schedule_open(&schedule, &model, 0, calls, count), STATUS_OK);
    for (; schedule_next(&schedule, &batch); batches--)
        works -= batch.head.works;
    schedule_close(&schedule);
    cr_assert(batches == 0 && works == 0, "off by %d batches and %d works", batches, (int)works);
}

Test(plan, one_call_per_root_is_one_work_unless_that_is_slower)
{
    for (int reduces = 0; reduces <= 1; reduces++) {
        for (uint64_t bytes = 16; bytes <= 64 * MIB; bytes *= 4) {
            struct call calls[8];
            for (uint32_t root = 0; root < 8; root++)
                calls[root] = (struct call){reduces ? COLLECTIVE_REDUCE : COLLECTIVE_BROADCAST,
                                            .bytes = bytes + bytes / 32 * root, .root = root};
            check_schedule(calls, 8, 1, 1);
            calls[7].bytes = 1024 * MIB;
            check_schedule(calls, 8, 1, 8);
        }
    }
}

Test(plan, hundreds_of_calls_are_one_launch)
{
    static struct call calls[700];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = (struct call){i % 2 ? MESSAGE_SEND : MESSAGE_RECEIVE, .root = 1 + i % 7};
    check_schedule(calls, 700, 1, 1);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = (struct call){COLLECTIVE_ALLREDUCE, .bytes = MIB, .root = NO_ROOT};
    check_schedule(calls, 280, 1, 280);
    check_schedule(calls, 700, 3, 700);
}
