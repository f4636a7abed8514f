/* The exports that NVIDIA declares outside nccl.h: the host half of its device API. Types that only
 * pass by pointer, and that Tutti never looks into, stay incomplete. */
#ifndef TUTTI_API_DEVICE_API_H
#define TUTTI_API_DEVICE_API_H

#include <nccl.h>
#include <stdbool.h>

typedef enum { NCCL_GIN_TYPE_NONE = 0 } ncclGinType_t;
typedef enum { NCCL_CFT_TEAM_FLAT = 0 } ncclCftTeamMode_t;

/* As of 2.30. Callers up to 2.29.3 have no fields from ginType on; callers from 2.31 have more. */
typedef struct ncclCommProperties {
    size_t size;
    unsigned int magic;
    unsigned int version;
    int rank;
    int nRanks;
    int cudaDev;
    int nvmlDev;
    bool deviceApiSupport;
    bool multimemSupport;
    ncclGinType_t ginType;
    int nLsaTeams;
    bool hostRmaSupport;
    ncclGinType_t railedGinType;
} ncclCommProperties_t;

/* Evenly spaced ranks of a communicator, and the caller's place among them. */
typedef struct ncclTeam {
    int nRanks;
    int rank;
    int stride;
} ncclTeam_t;

typedef struct ncclMultimemHandle {
    void *mcBasePtr;
} ncclMultimemHandle_t;

typedef uint32_t ncclCftLeId;

typedef struct ncclDevComm ncclDevComm_t;
typedef struct ncclDevCommRequirements ncclDevCommRequirements_t;
typedef struct ncclDevResourceRequirements ncclDevResourceRequirements_t;
typedef struct ncclLsaBarrierHandle ncclLsaBarrierHandle_t;
typedef struct ncclGinBarrierHandle ncclGinBarrierHandle_t;
typedef struct ncclGinInboxA2AHandle ncclGinInboxA2AHandle_t;
typedef struct ncclGinOutboxHandle ncclGinOutboxHandle_t;
typedef struct ncclLLA2AHandle ncclLLA2AHandle_t;

TUTTI_ENTRY(ncclResult_t, ncclCommQueryProperties, ncclComm_t comm, ncclCommProperties_t *props);

TUTTI_ENTRY(ncclResult_t, ncclDevCommCreate, ncclComm_t comm, const ncclDevCommRequirements_t *reqs,
            ncclDevComm_t *outDevComm);
TUTTI_ENTRY(ncclResult_t, ncclDevCommDestroy, ncclComm_t comm, const ncclDevComm_t *devComm);

TUTTI_ENTRY(ncclTeam_t, ncclTeamWorld, ncclComm_t comm);
TUTTI_ENTRY(ncclTeam_t, ncclTeamLsa, ncclComm_t comm);
TUTTI_ENTRY(ncclTeam_t, ncclTeamRail, ncclComm_t comm);
TUTTI_ENTRY(ncclTeam_t, ncclTeamCft, ncclComm_t comm, ncclCftTeamMode_t mode);
TUTTI_ENTRY(ncclTeam_t, ncclTeamCftMultimem, ncclComm_t comm);
TUTTI_ENTRY(int, ncclTeamRankToWorld, ncclComm_t comm, ncclTeam_t team, int rank);
TUTTI_ENTRY(int, ncclTeamRankToLsa, ncclComm_t comm, ncclTeam_t team, int rank);

TUTTI_ENTRY(ncclResult_t, ncclLsaBarrierCreateRequirement, ncclTeam_t team, int nBarriers,
            ncclLsaBarrierHandle_t *outHandle, ncclDevResourceRequirements_t *outReq);
TUTTI_ENTRY(ncclResult_t, ncclGinBarrierCreateRequirement, ncclComm_t comm, ncclTeam_t team,
            int nBarriers, ncclGinBarrierHandle_t *outHandle,
            ncclDevResourceRequirements_t *outReq);
TUTTI_ENTRY(ncclResult_t, ncclGinInboxA2ACreateRequirement, ncclTeam_t peers, int nBlocks,
            int sizeLog2, ncclGinInboxA2AHandle_t *outHandle,
            ncclDevResourceRequirements_t *outReq);
TUTTI_ENTRY(ncclResult_t, ncclGinOutboxCreateRequirement, int nBlocks, int sizeLog2,
            ncclGinOutboxHandle_t *outHandle, ncclDevResourceRequirements_t *outReq);
TUTTI_ENTRY(ncclResult_t, ncclLLA2ACreateRequirement, int nBlocks, int nSlots,
            ncclLLA2AHandle_t *outHandle, ncclDevResourceRequirements_t *outReq);
TUTTI_ENTRY(int, ncclLLA2ACalcSlots, int maxElts, int maxEltSize);

TUTTI_ENTRY(ncclResult_t, ncclGetPeerDevicePointer, ncclWindow_t window, size_t offset, int peer,
            void **outPtr);
TUTTI_ENTRY(ncclResult_t, ncclGetLsaDevicePointer, ncclWindow_t window, size_t offset, int lsaRank,
            void **outPtr);
TUTTI_ENTRY(ncclResult_t, ncclGetLsaMultimemDevicePointer, ncclWindow_t window, size_t offset,
            void **outPtr);
TUTTI_ENTRY(ncclResult_t, ncclGetMultimemDevicePointer, ncclWindow_t window, size_t offset,
            ncclMultimemHandle_t multimem, void **outPtr);

TUTTI_ENTRY(ncclResult_t, ncclGetPeerDeviceLeInfo, ncclWindow_t window, size_t offset,
            int peerWorld, ncclCftLeId *leId, size_t *leOffset);
TUTTI_ENTRY(ncclResult_t, ncclGetCftDeviceLeInfo, ncclWindow_t window, size_t offset, int peerCft,
            ncclTeam_t cftTeam, ncclCftLeId *leId, size_t *leOffset);
TUTTI_ENTRY(ncclResult_t, ncclGetMultimemDeviceLeInfo, ncclWindow_t window, size_t offset,
            ncclCftLeId *leId, size_t *leOffset);

/* The one export without a twin. */
void ncclResetDebugInitInternal(void);

#endif
