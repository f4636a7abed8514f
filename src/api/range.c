#include "src/api/range.h"

/* NVTX is headers alone, which come with the CUDA Toolkit. */
#if __has_include(<nvtx3/nvToolsExt.h>)

#include "src/base/settings.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

atomic_bool ranges_unwanted;
static nvtxDomainHandle_t domain;

/* NVTX loads the library that this variable names. Profilers and their scripts know the domain by
 * NCCL's name. */
static void find_profiler(void)
{
    int64_t disabled = 0;
    if (!getenv("NVTX_INJECTION64_PATH") ||
        (setting_read(SETTING_NVTX_DISABLE, &disabled) == STATUS_OK && disabled))
        ranges_unwanted = true;
    else
        domain = nvtxDomainCreateA("NCCL");
}

bool range_push(const char *name, uint64_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_profiler);
    if (ranges_unwanted)
        return false;
    nvtxEventAttributes_t event = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .payloadType = bytes ? NVTX_PAYLOAD_TYPE_UNSIGNED_INT64 : NVTX_PAYLOAD_UNKNOWN,
        .payload.ullValue = bytes,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = name,
    };
    nvtxDomainRangePushEx(domain, &event);
    return true;
}

void range_pop(void)
{
    nvtxDomainRangePop(domain);
}

#else

atomic_bool ranges_unwanted = true;

bool range_push(const char *name, uint64_t bytes)
{
    (void)name;
    (void)bytes;
    return false;
}

void range_pop(void)
{
}

#endif
