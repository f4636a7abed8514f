#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <inttypes.h>
#include <math.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_BYTES = 64, UNTOUCHED = 0xa5 };

static const char *const kind_names[KINDS] = {"ALLREDUCE", "REDUCESCATTER", "REDUCE",
                                              "ALLTOALL",  "ALLGATHER",     "GATHER",
                                              "SCATTER",   "BROADCAST",     "MESSAGE"};

/* How many times `count` elements this rank's input or output has. */
static int blocks_of(const struct rank *rank, const struct trial *trial, bool output)
{
    int n = rank->ranks, is_root = rank->rank == trial->root;
    const int blocks[KINDS][2] = {
        [ALLREDUCE] = {1, 1},
        [REDUCESCATTER] = {n, 1},
        [REDUCE] = {1, is_root},
        [ALLTOALL] = {n, n},
        [ALLGATHER] = {1, n},
        [GATHER] = {1, n * is_root},
        [SCATTER] = {n * is_root, 1},
        [BROADCAST] = {is_root, 1},
        [MESSAGE] = {is_root, rank->rank == trial->peer},
    };
    return blocks[trial->kind][output];
}

/* A buffer inside its allocation. An input has no guard behind it, so that on the simulator even
 * reading too far is out of bounds. In place, input and output share one allocation. */
struct extent {
    size_t start, bytes, total;
};

static struct extent extent_of(const struct rank *rank, const struct trial *trial, bool output)
{
    size_t size = element_bytes(trial->type), block = trial->count * size;
    size_t own = blocks_of(rank, trial, output);
    size_t most = trial->in_place ? larger(own, blocks_of(rank, trial, !output)) : own;
    output |= trial->in_place;
    size_t skew =
        scramble(trial->count * 1000 + 2 * (size_t)rank->rank + output) % 16 / size * size;
    size_t front = GUARD_BYTES + (trial->misaligned ? skew : 0);
    return (struct extent){front + (own == 1 && most > 1 ? rank->rank * block : 0), own * block,
                           most && block ? front + most * block + (output ? GUARD_BYTES : 0) : 0};
}

/* A switch sums in an order of its own, so whatever might go there gets inputs for which the order
 * is of no account. */
static bool needs_exact_inputs(const struct rank *rank, const struct trial *trial)
{
    const struct comm *comm = rank->comm->comm;
    return comm->model.multicast &&
           (trial->kind == ALLREDUCE || (trial->kind == REDUCESCATTER && comm->windows)) &&
           (trial->op == ncclSum || trial->op == ncclAvg || trial->op == PREMUL_SUM);
}

/* Between domains, floats are combined in the schedule's order and rounded on the way. Only the
 * reproducible mode promises otherwise, and the order of the ranks only if the domains follow it.
 */
static bool rounds_between_domains(const struct rank *rank, const struct trial *trial)
{
    const struct model *model = &rank->comm->comm->model;
    if (model->cluster.domains == 1 || !kind_reduces(trial->kind) || !is_float(trial->type) ||
        trial->op == ncclMin || trial->op == ncclMax)
        return false;
    bool in_rank_order = model->reproducible;
    for (int other = 1; other < rank->ranks; other++)
        in_rank_order &=
            model->cluster.seats[other - 1].domain <= model->cluster.seats[other].domain;
    return !in_rank_order;
}

/* Any of up to 8 of these combine exactly even in fp8, but for an average's weight. */
static element harmless_input(const struct rank *rank, const struct trial *trial, uint64_t seed)
{
    static const double factors[] = {1, -1, 2, 0.5};
    if (trial->op == ncclProd)
        return float_element(trial->type, factors[scramble(seed) % COUNT_OF(factors)]);
    return float_element(trial->type, ((double)(scramble(seed) % 3) - 1) *
                                          (trial->op == ncclAvg ? rank->ranks : 1));
}

static element input_of(const struct rank *rank, const struct trial *trial, int owner, size_t index)
{
    uint64_t seed = scramble(trial->seed) + index * MAX_TEST_RANKS + owner;
    if (rounds_between_domains(rank, trial))
        return harmless_input(rank, trial, seed);
    return random_element(trial->type, seed, needs_exact_inputs(rank, trial));
}

static element scalar_of(const struct rank *rank, const struct trial *trial, int owner)
{
    if (!is_float(trial->type))
        return random_element(trial->type, owner, false);
    if (rounds_between_domains(rank, trial))
        return float_element(trial->type, owner % 3 - 1);
    return float_element(trial->type,
                         needs_exact_inputs(rank, trial) ? owner % 4 - 1 : 0.3 * owner - 0.7);
}

static element output_of(const struct rank *rank, const struct trial *trial, size_t index,
                         const element *scalars)
{
    int sender = (int)(index / trial->count);
    size_t in_block = index % trial->count, in_own_block = rank->rank * trial->count + in_block;
    switch (trial->kind) {
    case ALLTOALL: return input_of(rank, trial, sender, in_own_block);
    case ALLGATHER:
    case GATHER: return input_of(rank, trial, sender, in_block);
    case SCATTER: return input_of(rank, trial, trial->root, in_own_block);
    case BROADCAST:
    case MESSAGE: return input_of(rank, trial, trial->root, index);
    default: break;
    }
    element inputs[MAX_TEST_RANKS];
    for (int owner = 0; owner < rank->ranks; owner++)
        inputs[owner] =
            input_of(rank, trial, owner, trial->kind == REDUCESCATTER ? in_own_block : index);
    return reference_reduce(trial->type, trial->op, rank->ranks, inputs, scalars);
}

/* What the allocation of the input or the output holds before the call. */
static char *first_image(const struct rank *rank, const struct trial *trial, bool output)
{
    struct extent input = extent_of(rank, trial, false);
    size_t size = element_bytes(trial->type), total = extent_of(rank, trial, output).total;
    char *image = memset(host_memory.allocate(total), UNTOUCHED, total);
    for (size_t index = 0; (!output || trial->in_place) && index < input.bytes / size; index++)
        memcpy(image + input.start + index * size,
               &(element){input_of(rank, trial, rank->rank, index)}, size);
    return image;
}

static char *allocate_for(const struct rank *rank, const struct trial *trial, bool output)
{
    size_t total = extent_of(rank, trial, output).total;
    return total ? rank->memory->allocate(total) : NULL;
}

void trial_prepare(const struct rank *rank, struct trial *trial)
{
    trial->recv_block = allocate_for(rank, trial, true);
    trial->send_block = trial->in_place ? trial->recv_block : allocate_for(rank, trial, false);
    trial->scalar =
        trial->scalar_on_device ? rank->memory->allocate(element_bytes(trial->type)) : NULL;
    trial_fill(rank, trial);
}

static void fill(const struct rank *rank, const struct trial *trial, char *block, bool output)
{
    char *image = first_image(rank, trial, output);
    rank->memory->write(block, image, extent_of(rank, trial, output).total, rank->stream);
    free(image);
}

void trial_fill(const struct rank *rank, const struct trial *trial)
{
    if (trial->recv_block)
        fill(rank, trial, trial->recv_block, true);
    if (trial->send_block && !trial->in_place)
        fill(rank, trial, trial->send_block, false);
    if (trial->scalar)
        rank->memory->write(trial->scalar, &(element){scalar_of(rank, trial, rank->rank)},
                            element_bytes(trial->type), rank->stream);
}

static void pass_message(const struct rank *rank, const struct trial *trial, const void *send,
                         void *recv)
{
    if (rank->rank == trial->root && rank->rank == trial->peer)
        require_ok(ncclGroupStart());
    if (rank->rank == trial->peer)
        require_ok(
            ncclRecv(recv, trial->count, trial->type, trial->root, rank->comm, rank->stream));
    if (rank->rank == trial->root)
        require_ok(
            ncclSend(send, trial->count, trial->type, trial->peer, rank->comm, rank->stream));
    if (rank->rank == trial->root && rank->rank == trial->peer)
        require_ok(ncclGroupEnd());
}

static ncclResult_t call(const struct rank *rank, const struct trial *trial, const void *send,
                         void *recv, ncclRedOp_t op)
{
#define CALL(name, ...)                                                                            \
    (trial->config ? name##Config(send, recv, trial->count, __VA_ARGS__, rank->comm, rank->stream, \
                                  trial->config)                                                   \
                   : name(send, recv, trial->count, __VA_ARGS__, rank->comm, rank->stream))

    switch (trial->kind) {
    case ALLREDUCE: return CALL(ncclAllReduce, trial->type, op);
    case REDUCESCATTER: return CALL(ncclReduceScatter, trial->type, op);
    case REDUCE: return CALL(ncclReduce, trial->type, op, trial->root);
    case ALLTOALL: return CALL(ncclAlltoAll, trial->type);
    case ALLGATHER: return CALL(ncclAllGather, trial->type);
    case GATHER: return CALL(ncclGather, trial->type, trial->root);
    case SCATTER: return CALL(ncclScatter, trial->type, trial->root);
    case BROADCAST:
        return trial->in_place && !trial->config ? ncclBcast(recv, trial->count, trial->type,
                                                             trial->root, rank->comm, rank->stream)
                                                 : CALL(ncclBroadcast, trial->type, trial->root);
    default: pass_message(rank, trial, send, recv); return ncclSuccess;
    }
}

/* A buffer that the call has no use for is NULL on some ranks and wild on the others. */
static char *pointer_into(const struct rank *rank, const struct trial *trial, bool output)
{
    char *block = output ? trial->recv_block : trial->send_block;
    return block ? block + extent_of(rank, trial, output).start
                 : (char *)(uintptr_t)(rank->rank % 2 * 24);
}

void trial_issue(const struct rank *rank, const struct trial *trial)
{
    ncclRedOp_t op = trial->op;
    element scalar = scalar_of(rank, trial, rank->rank);
    if (trial->op == PREMUL_SUM)
        require_ok(ncclRedOpCreatePreMulSum(
            &op, trial->scalar ? trial->scalar : &scalar, trial->type,
            trial->scalar ? ncclScalarDevice : ncclScalarHostImmediate, rank->comm));
    require_ok(
        call(rank, trial, pointer_into(rank, trial, false), pointer_into(rank, trial, true), op));
    if (trial->op == PREMUL_SUM)
        require_ok(ncclRedOpDestroy(op, rank->comm));
}

#define DESCRIPTION "rank %d of %d, %s, root %d, %s, op %d, count %zu%s%s: "
#define DESCRIBE(rank, trial)                                                 \
    (rank)->rank, (rank)->ranks, kind_names[(trial)->kind], (trial)->root,    \
        reference_type_name((trial)->type), (int)(trial)->op, (trial)->count, \
        (trial)->in_place ? ", in place" : "", (trial)->misaligned ? ", misaligned" : ""

static bool is_right(const struct rank *rank, const struct trial *trial, element got,
                     element expected)
{
    if (trial->op == ncclAvg && rounds_between_domains(rank, trial))
        return fabs(float_value(trial->type, got) - float_value(trial->type, expected)) <
               (trial->type == ncclFloat64 ? 1e-14 : 1e-5);
    return kind_reduces(trial->kind) ? same_element(trial->type, got, expected) : got == expected;
}

static void check_results(const struct rank *rank, const struct trial *trial, const char *results,
                          size_t bytes)
{
    size_t size = element_bytes(trial->type);
    element scalars[MAX_TEST_RANKS];
    for (int owner = 0; owner < rank->ranks; owner++)
        scalars[owner] = scalar_of(rank, trial, owner);
    for (size_t index = 0; index < bytes / size; index++) {
        element got = 0, expected = output_of(rank, trial, index, scalars);
        memcpy(&got, results + index * size, size);
        require(is_right(rank, trial, got, expected),
                DESCRIPTION "element %zu is %#" PRIx64 ", not %#" PRIx64, DESCRIBE(rank, trial),
                index, got, expected);
    }
}

static void check_block(const struct rank *rank, const struct trial *trial, const char *block,
                        bool output)
{
    struct extent extent = extent_of(rank, trial, output);
    size_t written = output ? extent.bytes : 0;
    char *before = first_image(rank, trial, output), *after = host_memory.allocate(extent.total);
    rank->memory->read(after, block, extent.total, rank->stream);
    check_results(rank, trial, after + extent.start, written);
    for (size_t at = 0; at < extent.total; at++)
        require(at - extent.start < written || after[at] == before[at],
                DESCRIPTION "byte %td from the %s was changed", DESCRIBE(rank, trial),
                (ptrdiff_t)(at - extent.start), output ? "output" : "input");
    free(after);
    free(before);
}

void trial_check(const struct rank *rank, const struct trial *trial)
{
    if (trial->recv_block)
        check_block(rank, trial, trial->recv_block, true);
    if (trial->send_block && !trial->in_place)
        check_block(rank, trial, trial->send_block, false);
}

void trial_release(const struct rank *rank, struct trial *trial)
{
    if (trial->scalar)
        rank->memory->release(trial->scalar);
    if (trial->send_block && !trial->in_place)
        rank->memory->release(trial->send_block);
    if (trial->recv_block)
        rank->memory->release(trial->recv_block);
}

/* Allocating and freeing may wait for a GPU, so ranks that share one do it only between launches.
 */
static void run(const struct rank *rank, struct trial *trials, size_t count, bool grouped)
{
    bool shares_gpu = rank->job->devices > 0;
    for (size_t i = 0; i < count; i++) {
        trials[i].seed += i;
        trial_prepare(rank, &trials[i]);
    }
    if (shares_gpu)
        rank_meet(rank);
    if (grouped)
        require_ok(ncclGroupStart());
    for (size_t i = 0; i < count; i++)
        trial_issue(rank, &trials[i]);
    if (grouped)
        require_ok(ncclGroupEnd());
    for (size_t i = 0; i < count; i++)
        trial_check(rank, &trials[i]);
    if (shares_gpu)
        rank_meet(rank);
    for (size_t i = 0; i < count; i++)
        trial_release(rank, &trials[i]);
}

void run_trials(const struct rank *rank, struct trial *trials, size_t count)
{
    run(rank, trials, count, false);
}

void run_grouped(const struct rank *rank, struct trial *trials, size_t count)
{
    run(rank, trials, count, true);
}

void force_algorithm(enum kind kind, const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "NCCL_TUTTI_%s_ALGO", kind_names[kind]);
    setenv(variable, name, 1);
}

void use_small_arena(const char *lanes, const char *chunk_bytes)
{
    setenv("NCCL_MIN_CTAS", lanes, 1);
    setenv("NCCL_MAX_CTAS", lanes, 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", chunk_bytes, 1);
}

void fix_address(const char *host)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    if (probe < 0 || bind(probe, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(probe, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        abort();
    close(probe);
    char text[64];
    snprintf(text, sizeof text, "%s:%u", host, ntohs(address.sin_port));
    setenv("NCCL_COMM_ID", text, 1);
}
