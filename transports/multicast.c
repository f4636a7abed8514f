#include "transports/multicast.h"

#include "src/cuda/context.h"

#include <unistd.h>

struct setup {
    struct multicast *multicast;
    const struct mapping *mapping;
    uint32_t rank;
    uint32_t ranks;
    bool by_fabric;
    int descriptor;
    CUmemFabricHandle exported;
};

static enum status create_on_first_rank(struct setup *setup)
{
    struct multicast *multicast = setup->multicast;
    if (setup->rank != 0)
        return STATUS_OK;
    CUmulticastObjectProp properties = {
        .numDevices = setup->ranks,
        .size = multicast->bytes,
        .handleTypes = setup->by_fabric ? VMM_BY_FABRIC : VMM_BY_DESCRIPTOR,
    };
    size_t granularity;
    TRY(CUDA(cuMulticastGetGranularity, &granularity, &properties,
             CU_MULTICAST_GRANULARITY_MINIMUM));
    if ((properties.size | setup->mapping->bytes) % granularity != 0)
        return fail(STATUS_CUDA, "the driver binds multicast memory only in units of %zu bytes.",
                    granularity);
    TRY(CUDA(cuMulticastCreate, &multicast->handle, &properties));
    multicast->has_handle = true;
    return setup->by_fabric ? vmm_export_fabric(multicast->handle, &setup->exported)
                            : vmm_export(multicast->handle, &setup->descriptor);
}

static enum status hand_out(struct setup *setup, struct courier *courier)
{
    if (setup->by_fabric) {
        CUmemFabricHandle all[MAX_DOMAIN_RANKS];
        TRY(bootstrap_allgather(courier->bootstrap, &setup->exported, all, sizeof *all));
        setup->exported = all[0];
        return STATUS_OK;
    }
    for (uint32_t target = 1; target < setup->ranks; target++)
        TRY(courier_pass(courier, setup->rank == 0 ? setup->descriptor : -1, target,
                         setup->rank == target ? &setup->descriptor : NULL));
    return STATUS_OK;
}

static enum status add_device(struct setup *setup)
{
    struct multicast *multicast = setup->multicast;
    if (!multicast->has_handle)
        TRY(setup->by_fabric ? vmm_import_fabric(&setup->exported, &multicast->handle)
                             : vmm_import(setup->descriptor, &multicast->handle));
    multicast->has_handle = true;
    return CUDA(cuMulticastAddDevice, multicast->handle, setup->mapping->context->device);
}

static enum status bind_and_map(struct setup *setup)
{
    struct multicast *multicast = setup->multicast;
    const struct mapping *mapping = setup->mapping;
    TRY(CUDA(cuMulticastBindAddr, multicast->handle, 0, (CUdeviceptr)mapping->arenas[setup->rank],
             mapping->bytes, 0));
    multicast->bound = true;
    return vmm_map(multicast->handle, multicast->bytes, mapping->context->device,
                   &multicast->address);
}

/* Binding blocks for ever if a device is missing, so no rank goes on to a step until all have taken
 * the one before. */
static enum status take_steps(struct setup *setup, struct courier *courier, struct failure *refusal)
{
    TRY(bootstrap_vote(courier->bootstrap, create_on_first_rank(setup), refusal));
    if (refusal->status != STATUS_OK)
        return STATUS_OK;
    TRY(hand_out(setup, courier));
    TRY(bootstrap_vote(courier->bootstrap, add_device(setup), refusal));
    if (refusal->status != STATUS_OK)
        return STATUS_OK;
    return bootstrap_vote(courier->bootstrap, bind_and_map(setup), refusal);
}

enum status multicast_connect(struct multicast *multicast, const struct mapping *mapping,
                              size_t bytes, struct courier *courier, struct failure *refusal)
{
    multicast->bytes = bytes;
    struct setup setup = {multicast,
                          mapping,
                          courier->bootstrap->rank,
                          courier->bootstrap->ranks,
                          .by_fabric = mapping->ops == &mapping_fabric,
                          .descriptor = -1};
    enum status status = take_steps(&setup, courier, refusal);
    if (setup.descriptor >= 0)
        close(setup.descriptor);
    if (status != STATUS_OK || refusal->status != STATUS_OK)
        multicast_disconnect(multicast, mapping);
    return status;
}

void multicast_disconnect(struct multicast *multicast, const struct mapping *mapping)
{
    if (multicast->address)
        vmm_unmap(multicast->address, multicast->bytes);
    if (multicast->bound)
        driver.cuMulticastUnbind(multicast->handle, mapping->context->device, 0, mapping->bytes);
    if (multicast->has_handle)
        driver.cuMemRelease(multicast->handle);
    *multicast = (struct multicast){0};
}
