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

#ifdef __cplusplus
}
#endif

#endif
