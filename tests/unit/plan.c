/* The cost model's choices, and the geometry that kernels take on trust. */
#include "algorithms/plan.h"
#include "src/comm/agreement.h"
#include "tests/support/reference.h"

#include <criterion/criterion.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* What H100s with the current environment would agree on. */
static struct model h100_model(uint32_t ranks)
{
    struct profile profiles[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < ranks; rank++) {
        profiles[rank] = (struct profile){.on_gpu = true,
                                          .multicast = true,
                                          .generation = 9,
                                          .resident_teams = 132,
                                          .uuid = {rank}};
        cr_assert_eq(settings_read(&profiles[rank].settings), STATUS_OK);
    }
    struct model model;
    cr_assert_eq(agree(profiles, ranks, &model), STATUS_OK);
    return model;
}

static struct plan plan_for(const struct model *model, enum collective collective, uint64_t bytes,
                            enum type type, enum op op)
{
    struct call call = {collective, .bytes = bytes,
                        .reduction = reduction_make(type, op, model->layout.ranks)};
    return plan_call(model, &call);
}

static enum algorithm allreduce_for(const struct model *model, uint64_t bytes, enum type type,
                                    enum op op)
{
    return plan_for(model, COLLECTIVE_ALLREDUCE, bytes, type, op).algorithm;
}

Test(plan, each_algorithm_has_its_range_on_8_gpus)
{
    struct model model = h100_model(8);
    cr_assert_eq(allreduce_for(&model, 2, TYPE_BF16, OP_SUM), ALLREDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, 32 * KIB, TYPE_BF16, OP_SUM), ALLREDUCE_ONESHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, 256 * KIB, TYPE_BF16, OP_SUM), ALLREDUCE_TWOSHOT_FLAG);
    cr_assert_eq(allreduce_for(&model, MIB, TYPE_BF16, OP_SUM), ALLREDUCE_TWOSHOT);
    cr_assert_eq(allreduce_for(&model, 16 * MIB, TYPE_BF16, OP_SUM), ALLREDUCE_MULTICAST);
    cr_assert_eq(plan_for(&model, COLLECTIVE_ALLTOALL, KIB, TYPE_U8, OP_SUM).algorithm,
                 ALLTOALL_DIRECT_FLAG);
    cr_assert_eq(plan_for(&model, COLLECTIVE_ALLTOALL, MIB, TYPE_U8, OP_SUM).algorithm,
                 ALLTOALL_DIRECT);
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
                         sums ? ALLREDUCE_MULTICAST : ALLREDUCE_TWOSHOT);
            cr_assert_eq(allreduce_for(&eight, KIB, type, op),
                         sums || (op == OP_AVERAGE && wide_range) ? ALLREDUCE_MULTICAST
                                                                  : ALLREDUCE_TWOSHOT);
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

Test(plan, the_default_arena_is_under_40_mib)
{
    for (uint32_t ranks = 2; ranks <= MAX_DOMAIN_RANKS; ranks++) {
        struct model model = h100_model(ranks);
        cr_assert_lt(layout_bytes(&model.layout), 40 * MIB);
    }
}

static bool fits(const struct layout *layout, struct plan plan)
{
    const struct work *work = &plan.work;
    uint32_t halves = work->chunk_bytes == work->part_bytes ? 2 : 1;
    bool in_slot = algorithm_uses_flags(plan.algorithm)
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
                if (strcmp(algorithm_name(plan.algorithm), word) != 0 || !fits(&model.layout, plan))
                    cr_assert_fail("%s on %u ranks and %lu bytes", word, ranks, bytes);
            }
        }
    }
}

Test(plan, forced_plans_fit_the_arena)
{
    check_forcing(SETTING_ALLREDUCE_ALGO, COLLECTIVE_ALLREDUCE);
    check_forcing(SETTING_ALLTOALL_ALGO, COLLECTIVE_ALLTOALL);
}
