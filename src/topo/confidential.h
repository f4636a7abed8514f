/* Whether this machine's GPUs are in one of the modes of Confidential Computing. */
#ifndef TUTTI_TOPO_CONFIDENTIAL_H
#define TUTTI_TOPO_CONFIDENTIAL_H

#include "src/base/status.h"

enum confidential {
    CONFIDENTIAL_OFF = 0,
    CONFIDENTIAL_ON,               /* for one GPU, or all that an older driver or the user says */
    CONFIDENTIAL_PROTECTED_PCIE,   /* Hopper's, whose NVLink is in clear */
    CONFIDENTIAL_ENCRYPTED_NVLINK, /* Blackwell's */
};

/* What NCCL_TUTTI_CC says, or else NVML, which is asked once per process. Without NVML it is off.
 * Only a bad setting fails. It makes no CUDA call. */
enum status confidential_mode(enum confidential *mode);

const char *confidential_name(enum confidential mode);

#endif
