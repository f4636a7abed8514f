/* Every operation on buffers around 2^31 and 2^32 bytes, and as many elements. Inputs are fresh
 * pages of zeros with a mark now and then, so that only outputs take memory. */
#include "tests/reports/support.h"

#include <unistd.h>

enum { RANKS = 2, ROOT = 1, STRIDE = 1000003, HANG_SECONDS = 3600 };

struct size {
    size_t bytes; /* of the longer buffer */
    enum kind first, last;
};

struct shape {
    enum kind kind;
    size_t count;
    int inputs, outputs; /* blocks of `count` on this rank */
};

static struct shape shape_of(const struct rank *rank, enum kind kind, size_t bytes)
{
    int root = rank->rank == ROOT;
    size_t part = divide_up(bytes, RANKS) - (bytes % 4 == 3); /* on the same side of the power */
    switch (kind) {
    case ALLREDUCE: return (struct shape){kind, bytes, 1, 1};
    case REDUCESCATTER: return (struct shape){kind, part, RANKS, 1};
    case REDUCE: return (struct shape){kind, bytes, 1, root};
    case ALLTOALL: return (struct shape){kind, part, RANKS, RANKS};
    case ALLGATHER: return (struct shape){kind, part, 1, RANKS};
    case GATHER: return (struct shape){kind, part, 1, RANKS * root};
    case SCATTER: return (struct shape){kind, part, RANKS * root, 1};
    case BROADCAST: return (struct shape){kind, bytes, root, 1};
    default: return (struct shape){kind, bytes, root, !root};
    }
}

/* Marks stand at the end of each stride, and of each block. */
static uint8_t mark(int owner, int block, size_t stride)
{
    return 1 + scramble((stride * RANKS + block) * RANKS + owner) % 100;
}

static uint8_t expected_mark(const struct rank *rank, enum kind kind, int block, size_t stride)
{
    int own = kind == REDUCESCATTER || kind == ALLTOALL || kind == SCATTER ? rank->rank : 0;
    if (kind_reduces(kind))
        return mark(0, own, stride) + mark(1, own, stride);
    return mark(kind <= GATHER ? block : ROOT, own, stride);
}

static ncclResult_t call(const struct rank *rank, struct shape shape, const void *in, void *out)
{
#define CALL(name, ...) name(in, out, shape.count, __VA_ARGS__, rank->comm, rank->stream)
    switch (shape.kind) {
    case ALLREDUCE: return CALL(ncclAllReduce, ncclUint8, ncclSum);
    case REDUCESCATTER: return CALL(ncclReduceScatter, ncclUint8, ncclSum);
    case REDUCE: return CALL(ncclReduce, ncclUint8, ncclSum, ROOT);
    case ALLTOALL: return CALL(ncclAlltoAll, ncclUint8);
    case ALLGATHER: return CALL(ncclAllGather, ncclUint8);
    case GATHER: return CALL(ncclGather, ncclUint8, ROOT);
    case SCATTER: return CALL(ncclScatter, ncclUint8, ROOT);
    case BROADCAST: return CALL(ncclBroadcast, ncclUint8, ROOT);
    default:
        return shape.inputs ? ncclSend(in, shape.count, ncclUint8, !ROOT, rank->comm, rank->stream)
                            : ncclRecv(out, shape.count, ncclUint8, ROOT, rank->comm, rank->stream);
    }
}

#define FOR_STRIDES(blocks)                        \
    for (int block = 0; block < (blocks); block++) \
        for (size_t at = 0, length = 0;            \
             at < shape.count && (length = smaller(STRIDE, shape.count - at)); at += STRIDE)

static void try_shape(const struct rank *rank, struct shape shape, char *output, uint8_t *piece)
{
    const struct memory *memory = rank->memory;
    char *input = memory->allocate(shape.inputs * shape.count + 1);
    FOR_STRIDES(shape.inputs)
    {
        memory->write(input + block * shape.count + at + length - 1,
                      &(uint8_t){mark(rank->rank, block, at / STRIDE)}, 1, rank->stream);
    }
    memset(piece, 0xff, STRIDE);
    FOR_STRIDES(shape.outputs)
    {
        memory->write(output + block * shape.count + at, piece, length, rank->stream);
    }
    rank_meet(rank);
    require_ok(call(rank, shape, input, output));
    FOR_STRIDES(shape.outputs)
    {
        memory->read(piece, output + block * shape.count + at, length, rank->stream);
        piece[length - 1] -= expected_mark(rank, shape.kind, block, at / STRIDE);
        require(!piece[0] && memcmp(piece, piece + 1, length - 1) == 0,
                "kind %d, count %zu: block %d is wrong after byte %zu", shape.kind, shape.count,
                block, at);
    }
    memory->release(input);
}

static void try_size(struct rank *rank)
{
    const struct size *size = rank->job->argument;
    alarm(HANG_SECONDS); /* a simulated GPU may take longer than a job is usually given */
    char *output = rank->memory->allocate(size->bytes + RANKS);
    uint8_t *piece = host_memory.allocate(STRIDE);
    for (enum kind kind = size->first; kind <= size->last; kind++)
        try_shape(rank, shape_of(rank, kind, size->bytes), output, piece);
    host_memory.release(piece);
    rank->memory->release(output);
}

static void run_size(const struct memory *memory, const char *hosts, struct size size)
{
    run_job((struct job){memory, RANKS, .hosts = hosts, .body = try_size, .argument = &size});
}

#define POWER(exponent) ((size_t)1 << (exponent))

/* Far enough for whole chunks to begin past the power. */
#define WELL_ABOVE(exponent) (POWER(exponent) + POWER(24) + 1)

Test(large, around_2_gib)
{
    for (size_t bytes = POWER(31) - 1; bytes <= POWER(31) + 1; bytes++)
        run_size(&host_memory, NULL, (struct size){bytes, 0, MESSAGE});
}

Test(large, around_4_gib)
{
    for (size_t bytes = POWER(32) - 1; bytes <= POWER(32) + 1; bytes++)
        run_size(&host_memory, NULL, (struct size){bytes, 0, MESSAGE});
}

Test(large, above_4_gib)
{
    run_size(&host_memory, NULL, (struct size){WELL_ABOVE(32), 0, MESSAGE});
}

Test(large, above_4_gib_between_domains)
{
    run_size(&host_memory, "01", (struct size){WELL_ABOVE(32), 0, MESSAGE});
}

#ifdef TUTTI_HAVE_CUDA
#define ABOVE_4_GIB(name, kind)                                                 \
    Test(large_gpu, name##_above_4_gib)                                         \
    {                                                                           \
        run_size(&gpu_memory, NULL, (struct size){WELL_ABOVE(32), kind, kind}); \
    }

ABOVE_4_GIB(an_allreduce, ALLREDUCE)
ABOVE_4_GIB(a_reducescatter, REDUCESCATTER)
ABOVE_4_GIB(a_reduce, REDUCE)
ABOVE_4_GIB(an_alltoall, ALLTOALL)
ABOVE_4_GIB(an_allgather, ALLGATHER)
ABOVE_4_GIB(a_gather, GATHER)
ABOVE_4_GIB(a_scatter, SCATTER)
ABOVE_4_GIB(a_broadcast, BROADCAST)
ABOVE_4_GIB(a_message, MESSAGE)
#endif

/* Each count fits a size_t, and times its element or the ranks wraps round to a few bytes. */
static void overflow_products(struct rank *rank)
{
    char data[8] = "", *in = data, *out = data + 4;
    ncclComm_t comm = rank->comm;
    size_t ints = POWER(62) + 1, blocks = POWER(63) + 1;
#define REFUSED(call) require_result(call, ncclInvalidArgument, "more than memory can hold")
    REFUSED(ncclAllReduce(in, out, ints, ncclInt32, ncclSum, comm, NULL));
    REFUSED(ncclReduce(in, out, ints, ncclInt32, ncclSum, ROOT, comm, NULL));
    REFUSED(ncclBroadcast(in, out, ints, ncclInt32, ROOT, comm, NULL));
    REFUSED(ncclSend(in, ints, ncclInt32, !rank->rank, comm, NULL));
    REFUSED(ncclRecv(out, ints, ncclInt32, !rank->rank, comm, NULL));
    REFUSED(ncclReduceScatter(in, out, blocks, ncclInt8, ncclSum, comm, NULL));
    REFUSED(ncclAlltoAll(in, out, blocks, ncclInt8, comm, NULL));
    REFUSED(ncclAllGather(in, out, blocks, ncclInt8, comm, NULL));
    REFUSED(ncclGather(in, out, blocks, ncclInt8, ROOT, comm, NULL));
    REFUSED(ncclScatter(in, out, blocks, ncclInt8, ROOT, comm, NULL));
    add_up(rank);
}

Test(host, a_size_that_overflows_is_refused)
{
    run_job((struct job){&host_memory, RANKS, .body = overflow_products});
}
