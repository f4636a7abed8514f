/* Tutti's extensions to the NCCL interface. What is declared here stays in every later release. */
#ifndef TUTTI_H
#define TUTTI_H

#include "nccl.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TUTTI_MAJOR 0
#define TUTTI_MINOR 1
#define TUTTI_PATCH 0
#define TUTTI_VERSION_CODE (TUTTI_MAJOR * 10000 + TUTTI_MINOR * 100 + TUTTI_PATCH)

/* Gives the TUTTI_VERSION_CODE of the loaded library. Looking this symbol up with dlsym tells a
 * program whether its libnccl.so.2 is Tutti. */
ncclResult_t tuttiGetVersion(int *version);

/* Like ncclCommInitRankConfig, but the communicator works on host memory and needs no GPU. Every
 * rank needs a thread of its own: its collectives ignore their stream and return when they are
 * done. All ranks of a communicator must be of the same kind. `config` may be NULL. */
ncclResult_t tuttiCommInitHost(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
                               const ncclConfig_t *config);

/* The arguments of tuttiAllReduceRmsNorm. Zero the struct and then set `size`: in fields that later
 * releases add, zero keeps today's behaviour.
 *
 * Buffers are in the communicator's kind of memory, and need only the alignment of an element.
 * Unless noted, each has `rows` contiguous rows of `hidden` elements of `datatype`. Those that are
 * written may overlap others only as noted, and then exactly. */
typedef struct {
    size_t size; /* sizeof(tuttiRmsNorm_t) */

    const void *input;    /* this rank's term of the sum */
    const void *residual; /* or NULL to add nothing */
    const void *weight;   /* one row */
    void *residualOut;    /* may be `residual` or `input`; may be NULL if `residual` is */
    void *output;         /* of `outputType`; may be `input` unless it is FP8 */

    /* For an FP8 output only, and otherwise NULL. `scale` is read when the call runs. `scratch` is
     * overwritten, and may be `input`, or a `residualOut` that is not `residual`. */
    const float *scale;
    void *scratch;

    size_t rows;               /* may be 0 */
    size_t hidden;             /* 1 to 262144 */
    ncclDataType_t datatype;   /* ncclBfloat16 or ncclFloat16 */
    ncclDataType_t outputType; /* `datatype` or ncclFloat8e4m3 */
    float epsilon;
    float weightOffset; /* 0, or 1 for weights that are stored as Gemma's are */
} tuttiRmsNorm_t;

/* An all-reduce, a residual add and an RMSNorm in one call. For each row, in f32, with round() to
 * `datatype`:
 *
 *     residualOut = h = round(round(sum of all ranks' input) + residual)
 *     output      = y = round(h / sqrt(mean(h * h) + epsilon) * (weight + weightOffset))
 *
 * An FP8 output is y / *scale, saturated at 448. All ranks must give the same `rows`, `hidden` and
 * `datatype`; the rest is each rank's own, and where it is equal, so are the results' bits. Like
 * any collective, the call may be grouped and captured. `args` may be reused once it returns. */
ncclResult_t tuttiAllReduceRmsNorm(const tuttiRmsNorm_t *args, ncclComm_t comm,
                                   cudaStream_t stream);

/* ---- Expert routing ----
 *
 * A router sends tokens to the ranks of their experts (dispatch), and brings the experts' results
 * back as one sum per token (combine). With R ranks and E experts, rank r has the L = E / R experts
 * from r * L on. Nothing synchronises with the host, and a CUDA graph may replay with new ids.
 *
 * Zero each struct, and set its `size` to its sizeof. Its pointers are to the communicator's kind
 * of memory. Rows start at multiples of 16 bytes, and no output overlaps an input. All ranks make
 * the same calls in the same order, and none inside a group. They are ordered with the
 * communicator's other calls.
 *
 * An id out of range, or a batch that does not fit, overwrites nothing and leaves counts of 0 where
 * it is seen. It ends the communicator on all ranks: ncclCommGetAsyncError and later calls fail,
 * and ncclGetLastError names the rank and the token. */
typedef struct tuttiRouter *tuttiRouter_t;

typedef enum {
    /* For decoding. A token goes straight to each GPU that has any of its experts, once. Each
     * expert's row comes back as it is, and they are summed in f32 in the order of the token's ids
     * and rounded once, so the result does not depend on where the experts are. */
    tuttiRouteLatency = 0,
    /* For prefill and training. A token also crosses the network only once for each NVLink domain.
     * Each GPU sums its own experts' rows, and each other domain its GPUs' sums, so one row comes
     * back wherever one went. Every such sum is in f32, in the order of the ids, and is rounded to
     * bf16. */
    tuttiRouteThroughput = 1
} tuttiRouteMode_t;

/* The same on all ranks. */
typedef struct {
    size_t size;
    tuttiRouteMode_t mode;
    int experts;    /* E: a multiple of R, up to 2048 */
    int topk;       /* K: ids per token, up to 32 */
    int hidden;     /* H: bf16 elements per row, a multiple of 8 */
    int maxTokens;  /* M: the most that a rank dispatches at once */
    int tokenBytes; /* the most that a dispatched row and its scales take; 0 for 2 * H */
    int slots;      /* batches that can be in flight, 1 or 2; 0 for 2 */
    int maxBlocks;  /* 0 for as many as the communicator uses */
} tuttiRouterConfig_t;

/* What a router would allocate on this rank: on the GPU, and in host memory. Only this rank takes
 * part. Either result may be NULL. */
ncclResult_t tuttiRouterMemory(ncclComm_t comm, const tuttiRouterConfig_t *config,
                               size_t *deviceBytes, size_t *hostBytes);

/* Makes every allocation. It waits for all ranks, so each needs a thread of its own. */
ncclResult_t tuttiRouterCreate(ncclComm_t comm, const tuttiRouterConfig_t *config,
                               tuttiRouter_t *router);

/* Waits for this rank's calls on the communicator. If any were captured, the router's memory stays
 * while the communicator has graphs. It may come before or after the communicator's end, and takes
 * NULL. */
ncclResult_t tuttiRouterDestroy(tuttiRouter_t router);

/* What a dispatched row is, and its S scale words of 4 bytes. The FP8 formats cast bf16 to e4m3
 * with one scale for each 128 elements: max(their largest magnitude, 1e-4) / 448. */
typedef enum {
    tuttiTokenBf16 = 0,     /* S = 0 */
    tuttiTokenFp8 = 1,      /* S = H / 128 floats */
    tuttiTokenFp8Pow2 = 2,  /* the same, each rounded up to a power of two */
    tuttiTokenFp8Ue8m0 = 3, /* only those powers' exponents, a byte each: S = H / 512 */
    tuttiTokenBytes = 4     /* rowBytes, and S = scaleBytes / 4, both passed on as they are */
} tuttiTokenFormat_t;

/* Where the received rows go. An expert's rows are in the order of rank, then token. N is the
 * number of rows that the outputs have room for. */
typedef enum {
    /* Expert e's begin at row e * capacity, so N = L * capacity. R * M is always enough capacity.
     * Rows past an expert's count are not written. */
    tuttiLayoutBatched = 0,
    /* Each expert's begin at the next multiple of `alignment`, and zeros fill up to the one after.
     * N = capacity, of which R * M * min(K, L) + L * (alignment - 1) is always enough. */
    tuttiLayoutFlat = 1
} tuttiRowLayout_t;

typedef enum {
    tuttiScalesByRow = 0,   /* [N][S] */
    tuttiScalesByColumn = 1 /* [L][S][capacity] when batched, and [S][capacity] when flat */
} tuttiScaleLayout_t;

/* Ranks may differ in everything but slot, format, rowBytes and scaleBytes. With no tokens the
 * inputs may be NULL, and with no capacity so may recvRows and recvScales. */
typedef struct {
    size_t size;
    int slot;   /* holds the batch until it has been combined, or another is dispatched there */
    int tokens; /* T, from 0 to M */
    tuttiTokenFormat_t format;
    int rowBytes;   /* for tuttiTokenBytes: a multiple of 16 */
    int scaleBytes; /* for tuttiTokenBytes: a multiple of 4, from 0 to rowBytes */
    tuttiRowLayout_t layout;
    tuttiScaleLayout_t scaleLayout;
    int capacity;
    int alignment; /* when flat; 0 for 1 */
    int idBytes;   /* 8 for int64 ids or 4 for int32; 0 for 8 */

    const void *rows;     /* [T][H] bf16, or [T][rowBytes] */
    const void *scales;   /* [T][scaleBytes], for tuttiTokenBytes */
    const void *ids;      /* [T][K]. -1 is no expert. An id that a token repeats gets one row. */
    const float *weights; /* [T][K], or NULL for ones */

    void *recvRows;   /* [N] rows */
    void *recvScales; /* where S is not 0 */
    int *recvCounts;  /* [L]: each expert's rows, without padding */

    /* Each of these may be NULL. */
    int *recvOffsets;   /* [L + 1]: each expert's first row, and the end of the last one's room */
    int *recvSources;   /* [N]: rank * M + token, and -1 for padding */
    float *recvWeights; /* [N]: the token's weight for this expert, summed over repeats */
} tuttiDispatch_t;

/* Combines the batch that was last dispatched in the slot, once. Each id adds its row times its
 * weight, with the product rounded to f32. A token with no expert gets zeros. */
typedef struct {
    size_t size;
    int slot;
    int tokens;     /* as in the dispatch */
    int unweighted; /* not 0 adds each row once, as it is; the same on all ranks */

    const void *rows;     /* [N][H] bf16, each where its token was in recvRows; NULL if none came */
    const float *weights; /* [T][K] in place of the dispatch's, or NULL; not for throughput mode */
    void *output;         /* [T][H] bf16 */
} tuttiCombine_t;

/* Both halves together are one launch. To compute between them, call with tuttiSend, and later with
 * tuttiReceive and the same struct. A send waits for no other rank, unless it replaces a batch that
 * was not combined. Only the send reads inputs, but for a combine's weights, and only the receive
 * writes outputs. */
typedef enum { tuttiSend = 1, tuttiReceive = 2, tuttiSendAndReceive = 3 } tuttiHalves_t;

ncclResult_t tuttiDispatch(tuttiRouter_t router, const tuttiDispatch_t *dispatch,
                           tuttiHalves_t halves, cudaStream_t stream);
ncclResult_t tuttiCombine(tuttiRouter_t router, const tuttiCombine_t *combine, tuttiHalves_t halves,
                          cudaStream_t stream);

/* ---- Uneven all-to-all ---- */

/* Sends sendcounts[r] elements from sendbuff + sdispls[r] to each rank r, and receives
 * recvcounts[r] at recvbuff + rdispls[r]. The four arrays are in host memory, count elements, and
 * are read before the call returns. Both ends must give the same count. A buffer whose counts are
 * all 0 may be NULL. No block that is received may overlap another block, though a rank's own may
 * stay where it is.
 *
 * It is a group of one ncclSend and one ncclRecv for each rank, and is matched in order with the
 * communicator's other messages. */
ncclResult_t tuttiAlltoAllv(const void *sendbuff, const size_t sendcounts[], const size_t sdispls[],
                            void *recvbuff, const size_t recvcounts[], const size_t rdispls[],
                            ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream);

/* The same under RCCL's two names, which NVIDIA's library lacks, and their twins. */
TUTTI_ENTRY(ncclResult_t, ncclAlltoAllv, const void *sendbuff, const size_t sendcounts[],
            const size_t sdispls[], void *recvbuff, const size_t recvcounts[],
            const size_t rdispls[], ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream);
TUTTI_ENTRY(ncclResult_t, ncclAllToAllv, const void *sendbuff, const size_t sendcounts[],
            const size_t sdispls[], void *recvbuff, const size_t recvcounts[],
            const size_t rdispls[], ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream);

/* An all-to-all of rows whose counts the host never sees. All four buffers are in the
 * communicator's kind of memory and are used when the call runs, so each replay of a graph may have
 * other counts.
 *
 * sendbuff begins with sendcounts[0] rows for rank 0, then those for rank 1, and so on. recvbuff is
 * filled likewise from its start, and recvcounts[r] becomes the number from rank r. So a second
 * call with the two sides swapped brings every row back to its place.
 *
 * The buffers have room for sendRows and recvRows rows, and may be NULL if that is 0. Only rowBytes
 * must be the same on all ranks. Outputs overlap nothing. It is a collective and may be grouped,
 * but no message may be sent before it and received after it.
 *
 * A count that is negative, or does not fit either buffer, touches nothing outside the buffers and
 * leaves recvcounts of 0. It ends the communicator on all ranks: ncclCommGetAsyncError and later
 * calls give ncclInvalidArgument, and ncclGetLastError names the sender and the receiver. A rank in
 * another NVLink domain may get ncclRemoteError instead. */
ncclResult_t tuttiAlltoAllvDevice(const void *sendbuff, const int64_t *sendcounts, size_t sendRows,
                                  void *recvbuff, int64_t *recvcounts, size_t recvRows,
                                  size_t rowBytes, ncclComm_t comm, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
