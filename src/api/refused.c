/* Entry points that Tutti lacks. They exist so that any NCCL program loads; each says so and fails.
 */
#include "src/api/group.h"

#include "src/api/device_api.h"
#include "src/base/log.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* Warns unasked, because callers that probe for a feature often drop the error. Once is enough. */
static void refuse(const char *function, atomic_bool *warned)
{
    enum status status =
        fail(STATUS_USAGE,
             "%s is not implemented in Tutti. A program that needs it must use NVIDIA's NCCL.",
             function);
    if (!atomic_exchange(warned, true) && !log_wants(LOG_ERROR))
        log_line(LOG_WARNING, "%s", failure_text());
    group_result(status);
}

#define REFUSE_WITH(result, value, name, ...) \
    ENTRY(result, name, __VA_ARGS__)          \
    {                                         \
        static atomic_bool warned;            \
        refuse(__func__, &warned);            \
        return value;                         \
    }

#define REFUSE(name, ...) REFUSE_WITH(ncclResult_t, ncclInvalidUsage, name, __VA_ARGS__)

#define NO_TEAM ((ncclTeam_t){0})

REFUSE(ncclCommInitRankScalable, ncclComm_t *newcomm, int nranks, int myrank, int nId,
       ncclUniqueId *commIds, ncclConfig_t *config)
REFUSE(ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
       ncclConfig_t *config)
REFUSE(ncclCommShrink, ncclComm_t comm, int *excludeRanksList, int excludeRanksCount,
       ncclComm_t *newcomm, ncclConfig_t *config, int shrinkFlags)
REFUSE(ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *uniqueId)
REFUSE(ncclCommGrow, ncclComm_t comm, int nRanks, const ncclUniqueId *uniqueId, int rank,
       ncclComm_t *newcomm, ncclConfig_t *config)
REFUSE(ncclCommMemStats, ncclComm_t comm, ncclCommMemStat_t stat, uint64_t *value)
REFUSE(ncclCommSuspend, ncclComm_t comm, int flags)
REFUSE(ncclCommResume, ncclComm_t comm)
REFUSE(ncclCommRevoke, ncclComm_t comm, int revokeFlags)
REFUSE(ncclWinGetUserPtr, ncclComm_t comm, ncclWindow_t win, void **outUserPtr)
REFUSE(ncclReduce, const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
       ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclReduceScatter, const void *sendbuff, void *recvbuff, size_t recvcount,
       ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclAllGather, const void *sendbuff, void *recvbuff, size_t sendcount,
       ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclBroadcast, const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
       int root, ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclBcast, void *buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
       cudaStream_t stream)
REFUSE(ncclGather, const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
       int root, ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclScatter, const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
       int root, ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclAllReduceConfig, const void *sendbuff, void *recvbuff, size_t count,
       ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclReduceConfig, const void *sendbuff, void *recvbuff, size_t count,
       ncclDataType_t datatype, ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclReduceScatterConfig, const void *sendbuff, void *recvbuff, size_t recvcount,
       ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclAllGatherConfig, const void *sendbuff, void *recvbuff, size_t sendcount,
       ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclAlltoAllConfig, const void *sendbuff, void *recvbuff, size_t count,
       ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclBroadcastConfig, const void *sendbuff, void *recvbuff, size_t count,
       ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclGatherConfig, const void *sendbuff, void *recvbuff, size_t count,
       ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclScatterConfig, const void *sendbuff, void *recvbuff, size_t count,
       ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream,
       const ncclCollConfig_t *config)
REFUSE(ncclSend, const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
       ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclRecv, void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
       cudaStream_t stream)
REFUSE(ncclPutSignal, const void *localbuff, size_t count, ncclDataType_t datatype, int peer,
       ncclWindow_t peerWin, size_t peerWinOffset, int sigIdx, int ctx, unsigned int flags,
       ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclSignal, int peer, int sigIdx, int ctx, unsigned int flags, ncclComm_t comm,
       cudaStream_t stream)
REFUSE(ncclWaitSignal, int nDesc, ncclWaitSignalDesc_t *signalDescs, ncclComm_t comm,
       cudaStream_t stream)
REFUSE(ncclSetEncryption, const ncclEncryptionConfig_t *config)
REFUSE(ncclCommQueryProperties, ncclComm_t comm, ncclCommProperties_t *props)
REFUSE(ncclDevCommCreate, ncclComm_t comm, const ncclDevCommRequirements_t *reqs,
       ncclDevComm_t *outDevComm)
REFUSE(ncclDevCommDestroy, ncclComm_t comm, const ncclDevComm_t *devComm)
REFUSE(ncclLsaBarrierCreateRequirement, ncclTeam_t team, int nBarriers,
       ncclLsaBarrierHandle_t *outHandle, ncclDevResourceRequirements_t *outReq)
REFUSE(ncclGinBarrierCreateRequirement, ncclComm_t comm, ncclTeam_t team, int nBarriers,
       ncclGinBarrierHandle_t *outHandle, ncclDevResourceRequirements_t *outReq)
REFUSE(ncclGinInboxA2ACreateRequirement, ncclTeam_t peers, int nBlocks, int sizeLog2,
       ncclGinInboxA2AHandle_t *outHandle, ncclDevResourceRequirements_t *outReq)
REFUSE(ncclGinOutboxCreateRequirement, int nBlocks, int sizeLog2, ncclGinOutboxHandle_t *outHandle,
       ncclDevResourceRequirements_t *outReq)
REFUSE(ncclLLA2ACreateRequirement, int nBlocks, int nSlots, ncclLLA2AHandle_t *outHandle,
       ncclDevResourceRequirements_t *outReq)
REFUSE(ncclGetPeerDevicePointer, ncclWindow_t window, size_t offset, int peer, void **outPtr)
REFUSE(ncclGetLsaDevicePointer, ncclWindow_t window, size_t offset, int lsaRank, void **outPtr)
REFUSE(ncclGetLsaMultimemDevicePointer, ncclWindow_t window, size_t offset, void **outPtr)
REFUSE(ncclGetMultimemDevicePointer, ncclWindow_t window, size_t offset,
       ncclMultimemHandle_t multimem, void **outPtr)
REFUSE(ncclGetPeerDeviceLeInfo, ncclWindow_t window, size_t offset, int peerWorld,
       ncclCftLeId *leId, size_t *leOffset)
REFUSE(ncclGetCftDeviceLeInfo, ncclWindow_t window, size_t offset, int peerCft, ncclTeam_t cftTeam,
       ncclCftLeId *leId, size_t *leOffset)
REFUSE(ncclGetMultimemDeviceLeInfo, ncclWindow_t window, size_t offset, ncclCftLeId *leId,
       size_t *leOffset)

/* These have no result code to fail with. */
REFUSE_WITH(ncclTeam_t, NO_TEAM, ncclTeamWorld, ncclComm_t comm)
REFUSE_WITH(ncclTeam_t, NO_TEAM, ncclTeamLsa, ncclComm_t comm)
REFUSE_WITH(ncclTeam_t, NO_TEAM, ncclTeamRail, ncclComm_t comm)
REFUSE_WITH(ncclTeam_t, NO_TEAM, ncclTeamCft, ncclComm_t comm, ncclCftTeamMode_t mode)
REFUSE_WITH(ncclTeam_t, NO_TEAM, ncclTeamCftMultimem, ncclComm_t comm)
REFUSE_WITH(int, -1, ncclTeamRankToWorld, ncclComm_t comm, ncclTeam_t team, int rank)
REFUSE_WITH(int, -1, ncclTeamRankToLsa, ncclComm_t comm, ncclTeam_t team, int rank)
REFUSE_WITH(int, -1, ncclLLA2ACalcSlots, int maxElts, int maxEltSize)

/* It still closes its group, or the thread's later calls would never run. */
ENTRY(ncclResult_t, ncclGroupSimulateEnd, ncclSimInfo_t *simInfo)
{
    static atomic_bool warned;
    refuse(__func__, &warned);
    group_end();
    return ncclInvalidUsage;
}

/* NOLINTEND(misc-unused-parameters) */
