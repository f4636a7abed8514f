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

REFUSE(ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *uniqueId)
REFUSE(ncclCommGrow, ncclComm_t comm, int nRanks, const ncclUniqueId *uniqueId, int rank,
       ncclComm_t *newcomm, ncclConfig_t *config)
REFUSE(ncclCommSuspend, ncclComm_t comm, int flags)
REFUSE(ncclCommResume, ncclComm_t comm)
REFUSE(ncclPutSignal, const void *localbuff, size_t count, ncclDataType_t datatype, int peer,
       ncclWindow_t peerWin, size_t peerWinOffset, int sigIdx, int ctx, unsigned int flags,
       ncclComm_t comm, cudaStream_t stream)
REFUSE(ncclSignal, int peer, int sigIdx, int ctx, unsigned int flags, ncclComm_t comm,
       cudaStream_t stream)
REFUSE(ncclWaitSignal, int nDesc, ncclWaitSignalDesc_t *signalDescs, ncclComm_t comm,
       cudaStream_t stream)
REFUSE(ncclSetEncryption, const ncclEncryptionConfig_t *config)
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

/* NOLINTEND(misc-unused-parameters) */
