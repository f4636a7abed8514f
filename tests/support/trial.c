#include "tests/support/trial.h"

#include "src/api/entry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 64, UNTOUCHED = 0xa5 };

/* A buffer inside its allocation. An input has no guard behind it, so that on the simulator even
 * reading too far is out of bounds. */
struct extent {
    size_t start, bytes, total;
};

static struct extent extent_of(const struct rank *rank, const struct trial *trial, bool output)
{
    size_t size = element_bytes(trial->type);
    output |= trial->in_place;
    size_t skew =
        scramble(trial->count * 1000 + 2 * (size_t)rank->rank + output) % 16 / size * size;
    struct extent extent = {GUARD_BYTES + (trial->misaligned ? skew : 0),
                            trial->count * size * (trial->op == EXCHANGE ? rank->ranks : 1), 0};
    extent.total = extent.start + extent.bytes + (output ? GUARD_BYTES : 0);
    return extent;
}

/* A switch sums in an order of its own, so whatever might go there gets inputs for which the order
 * is of no account. */
static bool needs_exact_inputs(const struct rank *rank, const struct trial *trial)
{
    return rank->comm->comm->model.multicast &&
           (trial->op == ncclSum || trial->op == ncclAvg || trial->op == PREMUL_SUM);
}

static element input_of(const struct rank *rank, const struct trial *trial, int owner, size_t index)
{
    return random_element(trial->type, scramble(trial->seed) + index * MAX_TEST_RANKS + owner,
                          needs_exact_inputs(rank, trial));
}

static element scalar_of(const struct rank *rank, const struct trial *trial, int owner)
{
    if (!is_float(trial->type))
        return random_element(trial->type, owner, false);
    return float_element(trial->type,
                         needs_exact_inputs(rank, trial) ? owner % 4 - 1 : 0.3 * owner - 0.7);
}

static element output_of(const struct rank *rank, const struct trial *trial, size_t index,
                         const element *scalars)
{
    if (trial->op == EXCHANGE)
        return input_of(rank, trial, (int)(index / trial->count),
                        rank->rank * trial->count + index % trial->count);
    element inputs[MAX_TEST_RANKS];
    for (int owner = 0; owner < rank->ranks; owner++)
        inputs[owner] = input_of(rank, trial, owner, index);
    return reference_reduce(trial->type, trial->op, rank->ranks, inputs, scalars);
}

static char *blank_image(struct extent extent)
{
    return memset(host_memory.allocate(extent.total), UNTOUCHED, extent.total);
}

static char *input_image(const struct rank *rank, const struct trial *trial)
{
    struct extent extent = extent_of(rank, trial, false);
    size_t size = element_bytes(trial->type);
    char *image = blank_image(extent);
    for (size_t index = 0; index < extent.bytes / size; index++)
        memcpy(image + extent.start + index * size,
               &(element){input_of(rank, trial, rank->rank, index)}, size);
    return image;
}

void trial_prepare(const struct rank *rank, struct trial *trial)
{
    const struct memory *memory = rank->memory;
    trial->send_block = memory->allocate(extent_of(rank, trial, false).total);
    trial->recv_block =
        trial->in_place ? trial->send_block : memory->allocate(extent_of(rank, trial, true).total);
    trial->scalar = trial->scalar_on_device ? memory->allocate(element_bytes(trial->type)) : NULL;
    trial_fill(rank, trial);
}

void trial_fill(const struct rank *rank, const struct trial *trial)
{
    struct extent output = extent_of(rank, trial, true);
    char *blank = blank_image(output), *input = input_image(rank, trial);
    rank->memory->write(trial->recv_block, blank, output.total, rank->stream);
    rank->memory->write(trial->send_block, input, extent_of(rank, trial, false).total,
                        rank->stream);
    if (trial->scalar)
        rank->memory->write(trial->scalar, &(element){scalar_of(rank, trial, rank->rank)},
                            element_bytes(trial->type), rank->stream);
    free(blank);
    free(input);
}

void trial_issue(const struct rank *rank, const struct trial *trial)
{
    const char *send = trial->send_block + extent_of(rank, trial, false).start;
    char *recv = trial->recv_block + extent_of(rank, trial, true).start;
    if (trial->op == EXCHANGE) {
        require_ok(ncclAlltoAll(send, recv, trial->count, trial->type, rank->comm, rank->stream));
        return;
    }
    ncclRedOp_t op = trial->op;
    element scalar = scalar_of(rank, trial, rank->rank);
    if (trial->op == PREMUL_SUM)
        require_ok(ncclRedOpCreatePreMulSum(
            &op, trial->scalar ? trial->scalar : &scalar, trial->type,
            trial->scalar ? ncclScalarDevice : ncclScalarHostImmediate, rank->comm));
    require_ok(ncclAllReduce(send, recv, trial->count, trial->type, op, rank->comm, rank->stream));
    if (trial->op == PREMUL_SUM)
        require_ok(ncclRedOpDestroy(op, rank->comm));
}

#define DESCRIPTION "rank %d of %d, %s, op %d, count %zu%s%s: "
#define DESCRIBE(rank, trial)                                                          \
    (rank)->rank, (rank)->ranks, reference_type_name((trial)->type), (int)(trial)->op, \
        (trial)->count, (trial)->in_place ? ", in place" : "",                         \
        (trial)->misaligned ? ", misaligned" : ""

static void check_output(const struct rank *rank, const struct trial *trial)
{
    struct extent extent = extent_of(rank, trial, true);
    size_t size = element_bytes(trial->type);
    unsigned char *image = host_memory.allocate(extent.total);
    rank->memory->read(image, trial->recv_block, extent.total, rank->stream);

    element scalars[MAX_TEST_RANKS];
    for (int owner = 0; owner < rank->ranks; owner++)
        scalars[owner] = scalar_of(rank, trial, owner);
    for (size_t index = 0; index < extent.bytes / size; index++) {
        element got = 0, expected = output_of(rank, trial, index, scalars);
        memcpy(&got, image + extent.start + index * size, size);
        require(trial->op == EXCHANGE ? got == expected : same_element(trial->type, got, expected),
                DESCRIPTION "element %zu is %#" PRIx64 ", not %#" PRIx64, DESCRIBE(rank, trial),
                index, got, expected);
    }
    for (size_t at = 0; at < extent.total; at++)
        require(at - extent.start < extent.bytes || image[at] == UNTOUCHED,
                DESCRIPTION "byte %td, outside the output, was written", DESCRIBE(rank, trial),
                (ptrdiff_t)(at - extent.start));
    free(image);
}

void trial_check(const struct rank *rank, const struct trial *trial)
{
    check_output(rank, trial);
    if (trial->in_place)
        return;
    size_t total = extent_of(rank, trial, false).total;
    char *expected = input_image(rank, trial), *image = host_memory.allocate(total);
    rank->memory->read(image, trial->send_block, total, rank->stream);
    require(memcmp(image, expected, total) == 0, DESCRIPTION "the input was changed",
            DESCRIBE(rank, trial));
    free(image);
    free(expected);
}

void trial_release(const struct rank *rank, struct trial *trial)
{
    if (trial->scalar)
        rank->memory->release(trial->scalar);
    if (!trial->in_place)
        rank->memory->release(trial->recv_block);
    rank->memory->release(trial->send_block);
}

/* Allocating and freeing may wait for a GPU, so ranks that share one do it only between launches.
 */
void run_trials(const struct rank *rank, struct trial *trials, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        trials[i].seed += i;
        trial_prepare(rank, &trials[i]);
    }
    rank_meet(rank);
    for (size_t i = 0; i < count; i++)
        trial_issue(rank, &trials[i]);
    for (size_t i = 0; i < count; i++)
        trial_check(rank, &trials[i]);
    rank_meet(rank);
    for (size_t i = 0; i < count; i++)
        trial_release(rank, &trials[i]);
}

void force_algorithm(const char *name)
{
    bool exchanges = strncmp(name, "direct", strlen("direct")) == 0;
    setenv(exchanges ? "NCCL_TUTTI_ALLTOALL_ALGO" : "NCCL_TUTTI_ALLREDUCE_ALGO", name, 1);
}

void use_small_arena(const char *lanes, const char *chunk_bytes)
{
    setenv("NCCL_MIN_CTAS", lanes, 1);
    setenv("NCCL_MAX_CTAS", lanes, 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", chunk_bytes, 1);
}
