#include "src/topo/confidential.h"

#include "src/base/settings.h"
#include "src/topo/nvml.h"

#include <pthread.h>

static enum confidential detected;

/* Protected PCIe reports the feature as off, though the driver takes all its confidential paths. */
static void detect(void)
{
    struct protection protection = nvml_protection();
    if (protection.multi_gpu == MULTI_GPU_PROTECTED_PCIE)
        detected = CONFIDENTIAL_PROTECTED_PCIE;
    else if (protection.multi_gpu == MULTI_GPU_ENCRYPTED_NVLINK)
        detected = CONFIDENTIAL_ENCRYPTED_NVLINK;
    else if (protection.feature || protection.multi_gpu)
        detected = CONFIDENTIAL_ON;
}

enum status confidential_mode(enum confidential *mode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int64_t setting;
    TRY(setting_read(SETTING_CC, &setting));
    *mode = CONFIDENTIAL_OFF;
    if (setting == CC_OFF)
        return STATUS_OK;
    pthread_once(&once, detect);
    *mode = setting == CC_ON && !detected ? CONFIDENTIAL_ON : detected;
    return STATUS_OK;
}

const char *confidential_name(enum confidential mode)
{
    static const char *const names[] = {
        [CONFIDENTIAL_OFF] = "off",
        [CONFIDENTIAL_ON] = "on",
        [CONFIDENTIAL_PROTECTED_PCIE] = "on, as protected PCIe",
        [CONFIDENTIAL_ENCRYPTED_NVLINK] = "on, with encrypted NVLink",
    };
    return names[mode];
}
