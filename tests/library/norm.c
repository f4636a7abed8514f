/* The all-reduce that ends in a residual add and an RMSNorm. */
#include "tests/support/norm_trial.h"

#include "src/base/layout.h"

#include <criterion/criterion.h>
#include <math.h>
#include <sys/mman.h>

static const char *const algorithms[] = {"oneshot-flag", "oneshot", "twoshot-flag", "twoshot"};

/* Twenty in a row have every form with each type and output. */
static struct norm_trial variant(size_t number, size_t rows, size_t hidden)
{
    return (struct norm_trial){rows,
                               hidden,
                               number % 2 ? ncclFloat16 : ncclBfloat16,
                               number % NORM_FORMS,
                               .fp8 = number / 2 % 2,
                               .misaligned = number % 3 == 1,
                               .special = number % 7 == 3,
                               .weight_offset = number % 3 == 2};
}

/* Rows on both sides of a word, a vector, a stretch and a chunk, in one step and in many. */
static void run_shapes(const struct rank *rank, bool grouped)
{
    static const size_t shapes[][2] = {
        {1, 1},   {0, 64},  {600, 1}, {40, 3},  {9, 4},   {11, 7},   {30, 8},
        {7, 9},   {13, 60}, {4, 255}, {5, 256}, {3, 257}, {1, 511},  {4, 512},
        {2, 513}, {1, 768}, {2, 96},  {4, 130}, {3, 100}, {2, 2051},
    };
    struct norm_trial trials[COUNT_OF(shapes)];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = variant(i + rank->ranks, shapes[i][0], shapes[i][1]);
        trials[i].exact = rank->job->hosts && !getenv("NCCL_TUTTI_REPRODUCIBLE");
    }
    run_norms(rank, trials, COUNT_OF(trials), grouped);
}

static void try_shapes(struct rank *rank)
{
    run_shapes(rank, false);
}

/* There are more of them than a batch has counts of arrivals for. */
static void try_shapes_grouped(struct rank *rank)
{
    run_shapes(rank, true);
}

#define SHAPES(name, algorithm, ranks)                                                       \
    TestOnBoth(norm_##name##_on_##ranks)                                                     \
    {                                                                                        \
        force_algorithm(ALLREDUCE, algorithm);                                               \
        use_small_arena("3", "2K");                                                          \
        run_job((struct job){memory, ranks, .processes = (ranks) == 2, .body = try_shapes}); \
    }

SHAPES(alone, "auto", 1)
SHAPES(oneshot_flag, "oneshot-flag", 3)
SHAPES(oneshot, "oneshot", 2)
SHAPES(twoshot_flag, "twoshot-flag", 4)
SHAPES(twoshot, "twoshot", 3)
SHAPES(shuns_the_switch, "multicast", 4)

TestOnBoth(norm_in_a_group)
{
    use_small_arena("3", "2K");
    run_job((struct job){memory, .ranks = 3, .body = try_shapes_grouped});
    run_job((struct job){memory, .ranks = 1, .body = try_shapes_grouped});
}

TestOnBoth(norm_across_domains)
{
    use_small_arena("2", "2K");
    run_job((struct job){memory, .ranks = 4, .hosts = "0011", .body = try_shapes});
    setenv("NCCL_TUTTI_REPRODUCIBLE", "1", 1);
    run_job((struct job){memory, .ranks = 3, .hosts = "010", .body = try_shapes_grouped});
}

/* The other calls move the norms off lane 0, and around the last lane. */
static void try_among_others(struct rank *rank)
{
    struct trial others[] = {{ncclInt32, .count = 3},
                             {ncclInt8, .count = 900, .kind = MESSAGE, .peer = 1},
                             {ncclFloat32, .count = 3, .kind = ALLGATHER}};
    struct norm_trial norms[COUNT_OF(others)];
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        norms[i] = variant(i, 2, 3001);
        norms[i].exact = true;
        norm_prepare(rank, &norms[i]);
        trial_prepare(rank, &others[i]);
    }
    require_ok(ncclGroupStart());
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        trial_issue(rank, &others[i]);
        norm_issue(rank, &norms[i]);
    }
    require_ok(ncclGroupEnd());
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        norm_check(rank, &norms[i]);
        trial_check(rank, &others[i]);
        norm_release(rank, &norms[i]);
        trial_release(rank, &others[i]);
    }
}

TestOnBoth(norm_among_other_calls)
{
    setenv("NCCL_MAX_CTAS", "4", 1);
    run_job((struct job){memory, .ranks = 3, .body = try_among_others});
    run_job((struct job){memory, .ranks = 3, .hosts = "001", .body = try_among_others});
}

struct shape {
    size_t rows, hidden;
};

/* Twice, since the first call must leave its counts as it found them. */
static void try_one_shape(struct rank *rank)
{
    const struct shape *shape = rank->job->argument;
    struct norm_trial trials[] = {variant(1, shape->rows, shape->hidden),
                                  variant(6, shape->rows, shape->hidden)};
    run_norms(rank, trials, COUNT_OF(trials), false);
}

static void run_shape(const struct memory *memory, int ranks, struct shape shape)
{
    run_job((struct job){memory, ranks, .devices = 8, .body = try_one_shape, .argument = &shape});
}

TestOnBoth(norm_as_in_decoding)
{
    run_shape(memory, 8, (struct shape){1, 7168});
}

TestOnBoth(norm_of_the_longest_rows)
{
    run_shape(memory, 1, (struct shape){1, 262144});
}

TestOnBoth(norm_on_all_lanes)
{
    use_small_arena("64", "8K");
    run_shape(memory, 2, (struct shape){3, 5461});
}

TestOnBoth(norm_on_many_ranks)
{
    use_small_arena("2", "1K");
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    run_shape(memory, memory == &host_memory ? MAX_DOMAIN_RANKS : 11, (struct shape){3, 70});
}

/* ---- Equal bits. Another order of the squares changes about one f16 in 10,000. ---- */

enum { KNOWN_ROWS = 12, KNOWN_HIDDEN = 5000 };

static struct known {
    bool is_set;
    uint16_t rows[KNOWN_ROWS][KNOWN_HIDDEN];
} *known;

static void compare_with_known(struct rank *rank)
{
    struct norm_trial trial = *(const struct norm_trial *)rank->job->argument;
    size_t bytes = trial.rows * sizeof known->rows[0];
    void *output = malloc(bytes);
    require(output, "out of memory");
    norm_prepare(rank, &trial);
    norm_issue(rank, &trial);
    rank->memory->read(output, trial.args.output, bytes, rank->stream);
    if (!known->is_set && rank->rank == 0) {
        norm_check(rank, &trial);
        memcpy(known->rows, output, bytes);
    }
    rank_meet(rank);
    require(memcmp(known->rows[trial.first_row], output, bytes) == 0, "rank %d has other bits",
            rank->rank);
    norm_release(rank, &trial);
    free(output);
}

TestOnBoth(norm_gives_a_row_the_same_bits)
{
    known = mmap(NULL, sizeof *known, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert(known != MAP_FAILED);
    struct norm_trial trial = {KNOWN_ROWS, KNOWN_HIDDEN, .type = ncclFloat16};
    struct job job = {&host_memory, .ranks = 3, .body = compare_with_known, .argument = &trial};
    run_job(job);
    known->is_set = true;
    job.memory = memory;
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        force_algorithm(ALLREDUCE, job.name = algorithms[i]);
        trial.rows = (size_t[]){1, 2, 3, KNOWN_ROWS}[i];
        trial.first_row = KNOWN_ROWS - trial.rows;
        trial.misaligned = i == 1;
        run_job(job);
    }
}

/* ---- Bad arguments ---- */

#define REFUSED(good, text, ...)                                                                   \
    do {                                                                                           \
        tuttiRmsNorm_t bad = good;                                                                 \
        __VA_ARGS__;                                                                               \
        require_result(tuttiAllReduceRmsNorm(&bad, rank->comm, rank->stream), ncclInvalidArgument, \
                       text);                                                                      \
    } while (0)

static void try_bad_numbers(const struct rank *rank, tuttiRmsNorm_t good)
{
    require_result(tuttiAllReduceRmsNorm(NULL, rank->comm, NULL), ncclInvalidArgument, "args is");
    require_result(tuttiAllReduceRmsNorm(&good, NULL, NULL), ncclInvalidArgument, "comm is");
    REFUSED(good, "Set it to the struct's sizeof", bad.size--);
    REFUSED(good, "Set it to the struct's sizeof", bad.size = SIZE_MAX);
    REFUSED(good, "Use ncclBfloat16 or", bad.datatype = bad.outputType = ncclFloat32);
    REFUSED(good, "outputType is 11", bad.outputType = ncclFloat8e5m2);
    REFUSED(good, "Use 1 to 262144", bad.hidden = 0);
    REFUSED(good, "Use 1 to 262144", bad.hidden = 262145);
    REFUSED(good, "more than memory", bad.rows = SIZE_MAX / 16);
    REFUSED(good, "epsilon is -1", bad.epsilon = -1);
    REFUSED(good, "epsilon is nan", bad.epsilon = NAN);
    REFUSED(good, "weightOffset is inf", bad.weightOffset = INFINITY);
}

static void try_bad_buffers(const struct rank *rank, tuttiRmsNorm_t plain, tuttiRmsNorm_t fp8)
{
    REFUSED(plain, "input is NULL", bad.input = NULL);
    REFUSED(plain, "weight is NULL", bad.weight = NULL);
    REFUSED(plain, "output is NULL", bad.output = NULL);
    REFUSED(plain, "residualOut is NULL", bad.residualOut = NULL);
    REFUSED(plain, "scale and scratch are for", bad.scale = fp8.scale);
    REFUSED(plain, "output is not aligned", bad.output = (char *)bad.output + 1);
    REFUSED(plain, "input and output overlap", bad.output = (char *)bad.input + 2);
    REFUSED(plain, "input and output overlap", bad.output = (char *)bad.input - 2);
    REFUSED(plain, "residual and output overlap", bad.output = (void *)bad.residual);
    REFUSED(plain, "residualOut and output overlap", bad.output = bad.residualOut);
    REFUSED(plain, "weight and residualOut overlap", bad.weight = bad.residualOut);
    REFUSED(fp8, "scale is NULL", bad.scale = NULL);
    REFUSED(fp8, "scratch is NULL", bad.scratch = NULL);
    REFUSED(fp8, "input and output overlap", bad.output = (void *)bad.input);
    REFUSED(fp8, "residual and scratch overlap",
            bad.scratch = bad.residualOut = (void *)bad.residual);
}

static void try_bad_arguments(struct rank *rank)
{
    struct norm_trial plain = {2, 16, .type = ncclBfloat16};
    struct norm_trial fp8 = {2, 16, ncclBfloat16, .fp8 = true};
    norm_prepare(rank, &plain);
    norm_prepare(rank, &fp8);
    try_bad_numbers(rank, plain.args);
    try_bad_buffers(rank, plain.args, fp8.args);

    tuttiRmsNorm_t empty = {sizeof empty, .hidden = 8, ncclFloat16, ncclFloat16};
    require_ok(tuttiAllReduceRmsNorm(&empty, rank->comm, rank->stream));

    /* A later release's struct works as long as it asks for nothing new. */
    struct {
        tuttiRmsNorm_t args;
        size_t added;
    } later = {plain.args, 1};
    later.args.size = sizeof later;
    require_result(tuttiAllReduceRmsNorm(&later.args, rank->comm, rank->stream),
                   ncclInvalidArgument, "this release lacks");
    later.added = 0;
    require_ok(tuttiAllReduceRmsNorm(&later.args, rank->comm, rank->stream));
    norm_check(rank, &plain);
    norm_release(rank, &plain);
    norm_release(rank, &fp8);
}

TestOnBoth(norm_refuses_bad_arguments)
{
    run_job((struct job){memory, .ranks = 1, .body = try_bad_arguments});
}

#ifdef TUTTI_HAVE_CUDA

/* Each seed has other inputs and another scale, which a replay must read anew. */
static void replay_norm(struct rank *rank)
{
    struct norm_trial trial = {2, 1500, ncclBfloat16, BOTH_IN_PLACE, .fp8 = true, .exact = true};
    size_t nodes;
    norm_prepare(rank, &trial);
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    norm_issue(rank, &trial);
    CUgraphExec replay = end_capture(rank->stream, &nodes);
    for (trial.seed = 1; trial.seed <= 3; trial.seed++) {
        norm_fill(rank, &trial);
        DRIVER(cuGraphLaunch, replay, rank->stream);
        norm_check(rank, &trial);
    }
    DRIVER(cuGraphExecDestroy, replay);
    norm_release(rank, &trial);
}

Test(gpu, norm_in_a_graph)
{
    use_small_arena("3", "8K");
    run_job((struct job){&gpu_memory, .ranks = 3, .processes = true, .body = replay_norm});
    run_job((struct job){&gpu_memory, 2, .processes = true, .hosts = "01", .body = replay_norm});
}

#endif
