/* The rules of docs/numerics.md for NaN, for long sums and for reproducible ones. */
#include "tests/reports/support.h"

#include <math.h>

enum { MOST_VALUES = 64 };

static const char *const algorithms_tried[] = {"oneshot-flag", "oneshot", "twoshot-flag", "twoshot",
                                               "multicast"};

static void reduce_values(const struct rank *rank, ncclDataType_t type, ncclRedOp_t op,
                          double *values, size_t count)
{
    char image[MOST_VALUES * sizeof(element)];
    size_t size = element_bytes(type);
    for (size_t i = 0; i < count; i++)
        memcpy(image + i * size, &(element){float_element(type, values[i])}, size);
    void *data = rank->memory->allocate(count * size);
    rank->memory->write(data, image, count * size, rank->stream);
    require_ok(ncclAllReduce(data, data, count, type, op, rank->comm, rank->stream));
    rank->memory->read(image, data, count * size, rank->stream);
    rank->memory->release(data);
    for (size_t i = 0; i < count; i++) {
        element bits = 0;
        memcpy(&bits, image + i * size, size);
        values[i] = float_value(type, bits);
    }
}

/* Rank r holds r + 1 in the elements whose index has bit r, and NaN in the others. */
static void check_extreme(const struct rank *rank, ncclDataType_t type, ncclRedOp_t op)
{
    double values[MOST_VALUES] = {0};
    int count = 1 << rank->ranks;
    for (int i = 0; i < count; i++)
        values[i] = i >> rank->rank & 1 ? (double)rank->rank + 1 : (double)NAN;
    reduce_values(rank, type, op, values, count);
    require(isnan(values[0]), "in %s, NaNs alone give %g", reference_type_name(type), values[0]);
    for (int i = 1; i < count; i++)
        require(values[i] == (op == ncclMin ? __builtin_ffs(i) : 32 - __builtin_clz(i)),
                "in %s, op %d of the ranks in %#x gives %g", reference_type_name(type), op, i,
                values[i]);
}

static void put_nans_everywhere(struct rank *rank)
{
    for (ncclDataType_t type = 0; type < ncclNumTypes; type++) {
        if (is_float(type)) {
            check_extreme(rank, type, ncclMin);
            check_extreme(rank, type, ncclMax);
        }
    }
}

TestOnBoth(min_and_max_ignore_a_nan_on_any_rank)
{
    use_small_arena("1", "1K");
    run_job((struct job){memory, .ranks = 4, .hosts = "0011", .body = put_nans_everywhere});
    for (size_t i = 0; i < COUNT_OF(algorithms_tried); i++) {
        force_algorithm(ALLREDUCE, algorithms_tried[i]);
        run_job((struct job){memory, .ranks = 4, .body = put_nans_everywhere});
    }
}

/* One rank has 256, from where bf16 counts in twos. A ring would lose all that comes after it. */
static double addend(const struct rank *rank, int owner, int index)
{
    uint64_t seed = (uint64_t)index * MAX_TEST_RANKS + owner;
    return owner == index % rank->ranks ? 256 : 0.5 + (double)(scramble(seed) % 128) / 256;
}

static void add_small_to_large(struct rank *rank)
{
    const struct model *model = &rank->comm->comm->model;
    double sums[MOST_VALUES];
    for (int i = 0; i < MOST_VALUES; i++)
        sums[i] = addend(rank, rank->rank, i);
    reduce_values(rank, ncclBfloat16, ncclSum, sums, MOST_VALUES);
    for (int i = 0; i < MOST_VALUES; i++) {
        double exact = 0;
        for (int owner = 0; owner < rank->ranks; owner++)
            exact += addend(rank, owner, i);
        double bound = ldexp(1, ilogb(exact) - 8) + (rank->ranks - 1) * 0x1p-24 * exact;
        if (model->cluster.domains > 1 && !model->reproducible)
            bound += model->cluster.domains * 0x1p-8 * exact;
        require(fabs(sums[i] - exact) <= bound, "%d ranks give %g for %g", rank->ranks, sums[i],
                exact);
    }
}

TestOnBoth(a_bf16_sum_is_rounded_once)
{
    use_small_arena("1", "1K");
    for (size_t i = 0; i < COUNT_OF(algorithms_tried); i++) {
        force_algorithm(ALLREDUCE, algorithms_tried[i]);
        run_job((struct job){memory, .ranks = 8, .body = add_small_to_large});
    }
}

static void add_between_domains(int ranks, int domains)
{
    char hosts[MAX_TEST_RANKS + 1] = "";
    for (int rank = 0; rank < ranks; rank++)
        hosts[rank] = (char)('0' + rank * domains / ranks);
    struct job job = {&host_memory, ranks, .hosts = hosts, .body = add_small_to_large};
    use_small_arena("1", "1K");
    run_job(job);
    setenv("NCCL_TUTTI_REPRODUCIBLE", "1", 1);
    run_job(job);
}

Test(host, a_bf16_sum_between_domains_keeps_its_bound)
{
    add_between_domains(24, 8);
}

Test(large, a_bf16_sum_of_512_ranks_keeps_its_bound)
{
    add_between_domains(512, 16);
}

/* Every row of every batch is the same, and its length moves each to another alignment. The order
 * of these terms matters, so the reference's one order must be that of all. */
static void sum_rows_in_batches(struct rank *rank)
{
    enum { HIDDEN = 7, MOST_ROWS = 4096 };
    uint32_t own[HIDDEN], sums[HIDDEN];
    for (int i = 0; i < HIDDEN; i++) {
        element terms[MAX_TEST_RANKS];
        for (int owner = 0; owner < rank->ranks; owner++)
            terms[owner] =
                float_element(ncclFloat32, (owner % 2 ? -1e4 : 1e4) + 1.0 / (3 + i + 7 * owner) +
                                               1e7 * (owner == i % 4));
        own[i] = terms[rank->rank];
        sums[i] = reference_reduce(ncclFloat32, ncclSum, rank->ranks, terms, NULL);
    }
    uint32_t *image = host_memory.allocate(MOST_ROWS * sizeof own);
    void *data = rank->memory->allocate(MOST_ROWS * sizeof own);
    for (size_t rows = 1; rows <= MOST_ROWS; rows *= 16) {
        for (size_t i = 0; i < rows * HIDDEN; i++)
            image[i] = own[i % HIDDEN];
        rank->memory->write(data, image, rows * sizeof own, rank->stream);
        require_ok(ncclAllReduce(data, data, rows * HIDDEN, ncclFloat32, ncclSum, rank->comm,
                                 rank->stream));
        rank->memory->read(image, data, rows * sizeof own, rank->stream);
        for (size_t i = 0; i < rows * HIDDEN; i++)
            require(image[i] == sums[i % HIDDEN], "row %zu of %zu differs", i / HIDDEN, rows);
    }
    rank->memory->release(data);
    host_memory.release(image);
}

TestOnBoth(a_row_has_the_same_sum_in_any_batch)
{
    setenv("NCCL_ALGO", "allreduce:tree", 1);
    run_job((struct job){memory, .ranks = 4, .body = sum_rows_in_batches});
    run_job((struct job){memory, .ranks = 4, .hosts = "0011", .body = sum_rows_in_batches});
}
