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

#ifdef __cplusplus
}
#endif

#endif
