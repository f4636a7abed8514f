/* The NCCL interface as Tutti provides it. Names, values and layouts are those of NVIDIA's library,
 * so a program built with either header runs on either library. The functions are those of NCCL
 * 2.32; the version and ncclConfig_t are those of 2.30.7, which is what the library reports.
 *
 * An entry point that Tutti lacks logs one line and returns ncclInvalidUsage.
 *
 * CUDA's headers are included where they exist. Define TUTTI_NO_CUDA_HEADERS to leave them out. */
#ifndef NCCL_H_
#define NCCL_H_

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(TUTTI_NO_CUDA_HEADERS) && defined(__has_include)
#if __has_include(<cuda_runtime.h>)
#define TUTTI_FOUND_CUDA_HEADERS
#endif
#endif

#ifdef TUTTI_FOUND_CUDA_HEADERS
/* Programs written for NVIDIA's header count on getting these through it. */
#include <cuda_runtime.h>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#if defined(__cplusplus) && CUDART_VERSION >= 11080
#include <cuda_fp8.h>
#endif
#else
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Declares a function and its twin, `pnccl...`. A profiler replaces the first and calls the
 * second. */
#define TUTTI_ENTRY(result, name, ...) \
    result name(__VA_ARGS__);          \
    result p##name(__VA_ARGS__)

/* ---- Version ---- */

#define NCCL_MAJOR 2
#define NCCL_MINOR 30
#define NCCL_PATCH 7
#define NCCL_SUFFIX ""
#define NCCL_VERSION_CODE 23007

/* The code of a release. Up to 2.8 the minor number had only one digit. */
#define NCCL_VERSION(major, minor, patch) \
    ((major) * ((major) <= 2 && (minor) <= 8 ? 1000 : 10000) + (minor) * 100 + (patch))

/* ---- Handles and results ---- */

typedef struct ncclComm *ncclComm_t;
typedef struct ncclWindow_vidmem *ncclWindow_t;

#define NCCL_COMM_NULL NULL

typedef enum {
    ncclSuccess = 0,
    ncclUnhandledCudaError = 1, /* the CUDA driver refused a call */
    ncclSystemError = 2,        /* the operating system did */
    ncclInternalError = 3,      /* a fault in the library */
    ncclInvalidArgument = 4,
    ncclInvalidUsage = 5, /* the call is wrong in this state, or is not provided */
    ncclRemoteError = 6,  /* another rank failed or went away */
    ncclInProgress = 7,   /* not an error: poll ncclCommGetAsyncError */
    ncclTimeout = 8,
    ncclNumResults = 9
} ncclResult_t;

/* Gives the NCCL_VERSION_CODE that the loaded library stands for. */
TUTTI_ENTRY(ncclResult_t, ncclGetVersion, int *version);

/* A fixed phrase for a result code. */
TUTTI_ENTRY(const char *, ncclGetErrorString, ncclResult_t result);

/* A sentence on the latest failure. `comm` may be NULL. */
TUTTI_ENTRY(const char *, ncclGetLastError, ncclComm_t comm);

/* ---- Elements and reductions ---- */

typedef enum {
    ncclInt8 = 0,
    ncclUint8 = 1,
    ncclInt32 = 2,
    ncclUint32 = 3,
    ncclInt64 = 4,
    ncclUint64 = 5,
    ncclFloat16 = 6,
    ncclFloat32 = 7,
    ncclFloat64 = 8,
    ncclBfloat16 = 9,
    ncclFloat8e4m3 = 10,
    ncclFloat8e5m2 = 11,
    ncclNumTypes = 12,

    ncclChar = ncclInt8,
    ncclInt = ncclInt32,
    ncclHalf = ncclFloat16,
    ncclFloat = ncclFloat32,
    ncclDouble = ncclFloat64
} ncclDataType_t;

/* Its only use is to measure how wide the compiler makes a small enumeration. */
typedef enum { ncclNumOps_dummy = 5 } ncclRedOp_dummy_t;

/* Values from ncclNumOps to ncclMaxRedOp name operations made at run time. */
typedef enum {
    ncclSum = 0,
    ncclProd = 1,
    ncclMax = 2,
    ncclMin = 3,
    ncclAvg = 4,
    ncclNumOps = 5,
    ncclMaxRedOp = INT32_MAX >> (8 * (sizeof(int32_t) - sizeof(ncclRedOp_dummy_t)))
} ncclRedOp_t;

typedef enum {
    ncclScalarDevice = 0,       /* in device memory, read when the collective runs */
    ncclScalarHostImmediate = 1 /* in host memory, read at once */
} ncclScalarResidence_t;

/* Makes a sum in which this rank's input is first multiplied by `*scalar`. It serves one
 * communicator and one element type. Ranks may give different scalars. */
TUTTI_ENTRY(ncclResult_t, ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar,
            ncclDataType_t datatype, ncclScalarResidence_t residence, ncclComm_t comm);

/* Calls that were already made with `op` are not affected. */
TUTTI_ENTRY(ncclResult_t, ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm);

/* ---- Options of a communicator ----
 *
 * Every struct that begins with size, magic and version must start out as its initialiser. That is
 * how the library tells which fields the caller's header had. */

#define NCCL_API_MAGIC 0xcafebeef
#define NCCL_CONFIG_UNDEF_INT INT_MIN
#define NCCL_CONFIG_UNDEF_PTR NULL
#define NCCL_UNDEF_FLOAT (-1.0f)

/* Bits of CTAPolicy. A CTA is a CUDA thread block. */
#define NCCL_CTA_POLICY_DEFAULT 0
#define NCCL_CTA_POLICY_EFFICIENCY 1
#define NCCL_CTA_POLICY_ZERO 2

typedef struct ncclConfig_v23000 {
    size_t size;
    unsigned int magic;
    unsigned int version;
    int blocking; /* 0 lets calls return ncclInProgress */
    int cgaClusterSize;
    int minCTAs; /* bounds on the blocks of one kernel */
    int maxCTAs;
    const char *netName;
    int splitShare;
    int trafficClass;
    const char *commName; /* for log messages */
    int collnetEnable;
    int CTAPolicy;
    int shrinkShare;
    int nvlsCTAs;
    int nChannelsPerNetPeer;
    int nvlinkCentricSched;
    int graphUsageMode;
    int numRmaCtx;
    int maxP2pPeers;
    int graphStreamOrdering;
} ncclConfig_t;

#define TUTTI_UNDEF_2 NCCL_CONFIG_UNDEF_INT, NCCL_CONFIG_UNDEF_INT
#define TUTTI_UNDEF_4 TUTTI_UNDEF_2, TUTTI_UNDEF_2

/* Leaves every option unset. */
#define NCCL_CONFIG_INITIALIZER                                                   \
    {sizeof(ncclConfig_t),  NCCL_API_MAGIC, NCCL_VERSION_CODE,     TUTTI_UNDEF_4, \
     NCCL_CONFIG_UNDEF_PTR, TUTTI_UNDEF_2,  NCCL_CONFIG_UNDEF_PTR, TUTTI_UNDEF_4, \
     TUTTI_UNDEF_4,         TUTTI_UNDEF_2}

/* Values for two fields that ncclConfig_t gains after 2.30. */
typedef enum {
    ncclHostCftDefault = NCCL_CONFIG_UNDEF_INT,
    ncclHostCftEnable = 1,
    ncclHostCftDisable = 2,
    ncclHostCftFallback = 3
} ncclHostCftMode_t;

typedef enum {
    ncclNvlsHostModeDefault = NCCL_CONFIG_UNDEF_INT,
    ncclNvlsHostModeEnable = 0,
    ncclNvlsHostModeDisableTransport = 1,
    ncclNvlsHostModeDisableSymmetricMultimem = 2,
    ncclNvlsHostModeDisable = INT_MAX
} ncclNvlsHostMode_t;

/* ---- Making communicators ----
 *
 * One process makes an id and passes it to the others by its own means. Each rank then joins with
 * its GPU current. A thread that joins as several ranks does so inside a group. A `config` may be
 * NULL. */

#define NCCL_UNIQUE_ID_BYTES 128

typedef struct {
    char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;

TUTTI_ENTRY(ncclResult_t, ncclGetUniqueId, ncclUniqueId *uniqueId);
TUTTI_ENTRY(ncclResult_t, ncclCommInitRank, ncclComm_t *comm, int nranks, ncclUniqueId commId,
            int rank);
TUTTI_ENTRY(ncclResult_t, ncclCommInitRankConfig, ncclComm_t *comm, int nranks, ncclUniqueId commId,
            int rank, ncclConfig_t *config);

/* Spreads the rendezvous over `nId` ids, which all ranks list in the same order. */
TUTTI_ENTRY(ncclResult_t, ncclCommInitRankScalable, ncclComm_t *newcomm, int nranks, int myrank,
            int nId, ncclUniqueId *commIds, ncclConfig_t *config);

/* Makes all `ndev` ranks in this process. A NULL `devlist` means devices 0 to ndev - 1. */
TUTTI_ENTRY(ncclResult_t, ncclCommInitAll, ncclComm_t *comm, int ndev, const int *devlist);

/* Ranks of equal colour form a new communicator, ordered by key. With NCCL_SPLIT_NOCOLOR a rank
 * takes part and gets NULL. */
#define NCCL_SPLIT_NOCOLOR (-1)
TUTTI_ENTRY(ncclResult_t, ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
            ncclConfig_t *config);

/* Called only by the ranks that stay. NCCL_SHRINK_ABORT first stops the parent's work. */
#define NCCL_SHRINK_DEFAULT 0
#define NCCL_SHRINK_ABORT 1
TUTTI_ENTRY(ncclResult_t, ncclCommShrink, ncclComm_t comm, int *excludeRanksList,
            int excludeRanksCount, ncclComm_t *newcomm, ncclConfig_t *config, int shrinkFlags);

/* Adding ranks: a member makes the id, then members and newcomers call ncclCommGrow. */
TUTTI_ENTRY(ncclResult_t, ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *uniqueId);
TUTTI_ENTRY(ncclResult_t, ncclCommGrow, ncclComm_t comm, int nRanks, const ncclUniqueId *uniqueId,
            int rank, ncclComm_t *newcomm, ncclConfig_t *config);

/* ---- Asking about communicators ---- */

TUTTI_ENTRY(ncclResult_t, ncclCommCount, ncclComm_t comm, int *count);
TUTTI_ENTRY(ncclResult_t, ncclCommUserRank, ncclComm_t comm, int *rank);
TUTTI_ENTRY(ncclResult_t, ncclCommCuDevice, ncclComm_t comm, int *device);

/* Gives the failure, if any, of work that had already been accepted. */
TUTTI_ENTRY(ncclResult_t, ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *asyncError);

typedef enum {
    ncclStatGpuMemSuspend = 0,   /* bytes that ncclCommSuspend would give back */
    ncclStatGpuMemSuspended = 1, /* 1 while suspended, else 0 */
    ncclStatGpuMemPersist = 2,   /* bytes that it would keep */
    ncclStatGpuMemTotal = 3
} ncclCommMemStat_t;

TUTTI_ENTRY(ncclResult_t, ncclCommMemStats, ncclComm_t comm, ncclCommMemStat_t stat,
            uint64_t *value);

/* ---- Pausing and ending communicators ---- */

#define NCCL_SUSPEND_MEM 1
TUTTI_ENTRY(ncclResult_t, ncclCommSuspend, ncclComm_t comm, int flags);
TUTTI_ENTRY(ncclResult_t, ncclCommResume, ncclComm_t comm);

/* Stops the work in flight but keeps the handle, to be split, shrunk or destroyed. */
#define NCCL_REVOKE_DEFAULT 0
TUTTI_ENTRY(ncclResult_t, ncclCommRevoke, ncclComm_t comm, int revokeFlags);

/* Finalize lets the work in flight complete. Destroy does too, and frees the communicator. Abort
 * frees it without waiting, and may come from another thread. */
TUTTI_ENTRY(ncclResult_t, ncclCommFinalize, ncclComm_t comm);
TUTTI_ENTRY(ncclResult_t, ncclCommDestroy, ncclComm_t comm);
TUTTI_ENTRY(ncclResult_t, ncclCommAbort, ncclComm_t comm);

/* ---- Memory ---- */

/* Memory on the current device that is fit for registration. */
TUTTI_ENTRY(ncclResult_t, ncclMemAlloc, void **ptr, size_t size);
TUTTI_ENTRY(ncclResult_t, ncclMemFree, void *ptr);

/* A local hint that a buffer will be used often. The handle may come back NULL. */
TUTTI_ENTRY(ncclResult_t, ncclCommRegister, ncclComm_t comm, void *buff, size_t size,
            void **handle);
TUTTI_ENTRY(ncclResult_t, ncclCommDeregister, ncclComm_t comm, void *handle);

#define NCCL_WIN_REQUIRED_ALIGNMENT 4096

/* Bits of winFlags. */
#define NCCL_WIN_DEFAULT 0
#define NCCL_WIN_COLL_SYMMETRIC 1 /* all ranks will use equal offsets in collectives */
#define NCCL_WIN_STRICT_ORDERING 2
#define NCCL_WIN_GIN_ONLY 4
#define NCCL_WIN_CFT_COUNTED 8

/* All ranks register a window together; each deregisters alone. The window may come back NULL. */
TUTTI_ENTRY(ncclResult_t, ncclCommWindowRegister, ncclComm_t comm, void *buff, size_t size,
            ncclWindow_t *win, int winFlags);
TUTTI_ENTRY(ncclResult_t, ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t win);
TUTTI_ENTRY(ncclResult_t, ncclWinGetUserPtr, ncclComm_t comm, ncclWindow_t win, void **outUserPtr);

/* ---- Groups ----
 *
 * Calls between Start and End are gathered and issued together by the outermost End, so one thread
 * can act for several ranks. Groups belong to a thread and may nest. */

TUTTI_ENTRY(ncclResult_t, ncclGroupStart, void);
TUTTI_ENTRY(ncclResult_t, ncclGroupEnd, void);

typedef struct ncclSimInfo_v22200 {
    size_t size;
    unsigned int magic;
    unsigned int version;
    float estimatedTime;
} ncclSimInfo_t;

#define NCCL_SIM_INFO_INITIALIZER \
    {sizeof(ncclSimInfo_t), 0x74685283, NCCL_VERSION_CODE, NCCL_UNDEF_FLOAT}

/* Ends a group by estimating its time instead of running it. */
TUTTI_ENTRY(ncclResult_t, ncclGroupSimulateEnd, ncclSimInfo_t *simInfo);

/* ---- Collectives ----
 *
 * Every rank makes the same calls in the same order. A call returns once its work is on the stream.
 * Counts are in elements; N is the number of ranks. */

/* Every rank gets the same reduction. In place: sendbuff == recvbuff. */
TUTTI_ENTRY(ncclResult_t, ncclAllReduce, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream);

/* Only the root gets it. In place: sendbuff == recvbuff. */
TUTTI_ENTRY(ncclResult_t, ncclReduce, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, ncclRedOp_t op, int root, ncclComm_t comm,
            cudaStream_t stream);

/* Rank r gets block r of the N. In place: recvbuff is block r of sendbuff. */
TUTTI_ENTRY(ncclResult_t, ncclReduceScatter, const void *sendbuff, void *recvbuff, size_t recvcount,
            ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream);

/* Rank r's input becomes block r everywhere. In place: sendbuff is block r of recvbuff. */
TUTTI_ENTRY(ncclResult_t, ncclAllGather, const void *sendbuff, void *recvbuff, size_t sendcount,
            ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream);

/* Block j of rank i becomes block i of rank j; a block has `count` elements. Never in place. */
TUTTI_ENTRY(ncclResult_t, ncclAlltoAll, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream);

/* The root's input goes to all. In place: sendbuff == recvbuff, which is what ncclBcast does. */
TUTTI_ENTRY(ncclResult_t, ncclBroadcast, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream);
TUTTI_ENTRY(ncclResult_t, ncclBcast, void *buff, size_t count, ncclDataType_t datatype, int root,
            ncclComm_t comm, cudaStream_t stream);

/* Rank r's input becomes the root's block r. In place: the root sends its own block of recvbuff. */
TUTTI_ENTRY(ncclResult_t, ncclGather, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream);

/* The root's block r goes to rank r. In place: the root receives into its own block of sendbuff. */
TUTTI_ENTRY(ncclResult_t, ncclScatter, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream);

/* ---- Collectives with options for one call ---- */

/* A list of options that only some vendor's library knows. */
typedef struct ncclConfigExt {
    struct ncclConfigExt *next;
    struct {
        int vendorId;
        int optionId;
    } key;
    union {
        int i;
        const char *s;
        void *raw;
    } val;
} ncclConfigExt_t;

typedef struct ncclCollConfig_v23200 {
    size_t size;
    unsigned int magic;
    unsigned int version;
    ncclConfigExt_t *ext;
    int minCTAs;
    int maxCTAs;
    int nvlsCTAs;
    int cgaClusterSize;
    const char *algSelection;
    int forceAlgSelection;
    int CTAPolicy;
    uint64_t userProfilerTag;
    cudaEvent_t launchCompletionEvent;
} ncclCollConfig_t;

#define NCCL_COLLCONFIG_INITIALIZER \
    {sizeof(ncclCollConfig_t),      \
     NCCL_API_MAGIC,                \
     NCCL_VERSION_CODE,             \
     NCCL_CONFIG_UNDEF_PTR,         \
     TUTTI_UNDEF_4,                 \
     NCCL_CONFIG_UNDEF_PTR,         \
     1,                             \
     NCCL_CONFIG_UNDEF_INT,         \
     0,                             \
     NCCL_CONFIG_UNDEF_PTR}

TUTTI_ENTRY(ncclResult_t, ncclAllReduceConfig, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclReduceConfig, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclReduceScatterConfig, const void *sendbuff, void *recvbuff,
            size_t recvcount, ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
            cudaStream_t stream, const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclAllGatherConfig, const void *sendbuff, void *recvbuff,
            size_t sendcount, ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclAlltoAllConfig, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclBroadcastConfig, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclGatherConfig, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);
TUTTI_ENTRY(ncclResult_t, ncclScatterConfig, const void *sendbuff, void *recvbuff, size_t count,
            ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream,
            const ncclCollConfig_t *config);

/* ---- Between two ranks ---- */

/* Sends and receives of a pair match in the order of issue and must agree in size. Those that have
 * to progress together go in one group. */
TUTTI_ENTRY(ncclResult_t, ncclSend, const void *sendbuff, size_t count, ncclDataType_t datatype,
            int peer, ncclComm_t comm, cudaStream_t stream);
TUTTI_ENTRY(ncclResult_t, ncclRecv, void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
            ncclComm_t comm, cudaStream_t stream);

/* One-sided: write into a peer's window and then signal it, or only signal it. */
TUTTI_ENTRY(ncclResult_t, ncclPutSignal, const void *localbuff, size_t count,
            ncclDataType_t datatype, int peer, ncclWindow_t peerWin, size_t peerWinOffset,
            int sigIdx, int ctx, unsigned int flags, ncclComm_t comm, cudaStream_t stream);
TUTTI_ENTRY(ncclResult_t, ncclSignal, int peer, int sigIdx, int ctx, unsigned int flags,
            ncclComm_t comm, cudaStream_t stream);

/* Stands for `opCnt` signals from `peer`. */
typedef struct {
    int opCnt;
    int peer;
    int sigIdx;
    int ctx;
} ncclWaitSignalDesc_t;

TUTTI_ENTRY(ncclResult_t, ncclWaitSignal, int nDesc, ncclWaitSignalDesc_t *signalDescs,
            ncclComm_t comm, cudaStream_t stream);

/* ---- Settings of the process ---- */

typedef enum { NCCL_ENCRYPTION_MODE_NONE = 0, NCCL_ENCRYPTION_MODE_PSK = 1 } ncclEncryptionMode_t;

typedef struct ncclEncryptionConfig_v23200 {
    size_t size;
    unsigned int magic;
    unsigned int version;
    int mode;        /* an ncclEncryptionMode_t */
    const char *psk; /* the pre-shared key */
} ncclEncryptionConfig_t;

#define NCCL_ENCRYPTION_CONFIG_INITIALIZER                                                         \
    {sizeof(ncclEncryptionConfig_t), NCCL_API_MAGIC, NCCL_VERSION_CODE, NCCL_ENCRYPTION_MODE_NONE, \
     NCCL_CONFIG_UNDEF_PTR}

TUTTI_ENTRY(ncclResult_t, ncclSetEncryption, const ncclEncryptionConfig_t *config);

/* Has the NCCL_DEBUG variables read again. NVIDIA has deprecated it. */
TUTTI_ENTRY(void, ncclResetDebugInit, void);

/* Reading a setting by name, as text. */
TUTTI_ENTRY(ncclResult_t, ncclParamGetParameter, const char *key, const char **value,
            int *valueLen);
TUTTI_ENTRY(ncclResult_t, ncclParamGetAllParameterKeys, const char ***table, int *tableLen);
TUTTI_ENTRY(void, ncclParamDumpAll, void);

/* Reading a setting through a handle, in its own type. */
typedef struct ncclParamHandle *ncclParamHandle_t;

TUTTI_ENTRY(ncclResult_t, ncclParamBind, ncclParamHandle_t *out, const char *key);
TUTTI_ENTRY(ncclResult_t, ncclParamGet, ncclParamHandle_t h, void *out, int maxLen, int *len);
TUTTI_ENTRY(ncclResult_t, ncclParamGetStr, ncclParamHandle_t h, const char **out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetI8, ncclParamHandle_t h, int8_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetI16, ncclParamHandle_t h, int16_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetI32, ncclParamHandle_t h, int32_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetI64, ncclParamHandle_t h, int64_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetU8, ncclParamHandle_t h, uint8_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetU16, ncclParamHandle_t h, uint16_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetU32, ncclParamHandle_t h, uint32_t *out);
TUTTI_ENTRY(ncclResult_t, ncclParamGetU64, ncclParamHandle_t h, uint64_t *out);

#ifdef __cplusplus
}
#endif

#endif
