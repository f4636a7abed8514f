#include "src/comm/gpu_profile.h"

#include "src/base/log.h"
#include "src/cuda/vmm.h"

#include <string.h>

enum { OLDEST_GENERATION = 8 };

static enum status describe(CUdevice device, struct profile *profile)
{
    profile->on_gpu = true;
    profile->generation = driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    profile->resident_teams = driver_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (profile->generation < OLDEST_GENERATION)
        return fail(STATUS_USAGE,
                    "GPU %d has compute capability %u.x, but Tutti needs 8.0 (A100) or later.",
                    device, profile->generation);

    CUuuid uuid;
    TRY(CUDA(cuDeviceGetUuid, &uuid, device));
    memcpy(profile->uuid, uuid.bytes, UUID_BYTES);
    return CUDA(cuDeviceGetPCIBusId, profile->bus_id, sizeof profile->bus_id, device);
}

/* Confidential Computing refuses multicast and host registration, whatever the attributes say. */
static enum status find_paths(CUdevice device, struct profile *profile)
{
    TRY(confidential_mode(&profile->confidential));
    bool on_switch = driver_attribute(device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED);
    profile->multicast = on_switch && !profile->confidential;
    profile->nvlink = on_switch || nvml_has_nvlink(profile->uuid);
    profile->c2c = driver_has_c2c(device);
    profile->rungs = rungs_from(vmm_is_supported(device) ? RUNG_VMM : RUNG_IPC);
    if (profile->confidential)
        profile->rungs &= ~(1U << RUNG_HOST);
    return STATUS_OK;
}

enum status gpu_profile_fill(CUdevice device, struct profile *profile)
{
    TRY(describe(device, profile));
    return find_paths(device, profile);
}

/* Confidential Computing protects one machine, and no NVLink that leaves it. */
enum status gpu_profile_add_clique(const struct context *context, struct profile *profile)
{
    struct visit visit;
    if (!profile->settings.values[SETTING_MNNVL_ENABLE] || profile->confidential ||
        !nvml_clique_of(profile->uuid, &profile->clique))
        return STATUS_OK;
    TRY(context_enter_relaxed(context, &visit));
    if (fabric_is_usable(context->device))
        profile->rungs |= 1U << RUNG_FABRIC;
    else
        log_once(LOG_WARNING, "This GPU's NVLink reaches other hosts, but it cannot share memory "
                              "with them, so they use the network. Give the job an IMEX channel, "
                              "or set NCCL_MNNVL_ENABLE=0.");
    context_leave(&visit);
    return STATUS_OK;
}
