#include "transports/network/verbs/region.h"

#include <stdio.h>

enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ };

/* Writes may then overtake each other on PCIe, but a completion still follows all before it, and
 * only completions are signals. The library drops the flag where the device lacks it. */
enum { RELAXED_ACCESS = ACCESS | IBV_ACCESS_RELAXED_ORDERING };

static struct ibv_mr *by_address(struct ibv_pd *domain, const struct region *region)
{
    if (!verbs.reg_mr_iova2)
        return verbs.reg_mr(domain, region->base, region->bytes, ACCESS);
    return verbs.reg_mr_iova2(domain, region->base, region->bytes, (uintptr_t)region->base,
                              RELAXED_ACCESS);
}

static struct ibv_mr *by_dmabuf(struct ibv_pd *domain, const struct region *region, char *why_not,
                                size_t capacity)
{
    if (region->dmabuf < 0 || !verbs.reg_dmabuf_mr) {
        snprintf(why_not, capacity, "%s",
                 region->dmabuf < 0 ? "the memory has no descriptor" : "libibverbs is too old");
        return NULL;
    }
    struct ibv_mr *keys = verbs.reg_dmabuf_mr(domain, 0, region->bytes, (uintptr_t)region->base,
                                              region->dmabuf, RELAXED_ACCESS);
    if (!keys)
        snprintf(why_not, capacity, "ibv_reg_dmabuf_mr: %m");
    return keys;
}

enum status region_register(const struct port *port, struct ibv_pd *domain,
                            const struct region *region, struct ibv_mr **keys, const char **reach)
{
    if (!region->on_gpu) {
        *reach = "host memory";
        *keys = by_address(domain, region);
        return *keys ? STATUS_OK : port_fail(port, "ibv_reg_mr", region->bytes);
    }

    char why_not[128];
    *reach = "dma-buf";
    *keys = by_dmabuf(domain, region, why_not, sizeof why_not);
    if (*keys)
        return STATUS_OK;
    *reach = "peermem"; /* without that module, the kernel finds no pages at a GPU's address */
    *keys = by_address(domain, region);
    if (*keys)
        return STATUS_OK;
    return fail(STATUS_SYSTEM,
                "%s reaches GPU memory neither through dma-buf (%s) nor through peermem "
                "(ibv_reg_mr: %m). GPUDirect needs NVIDIA's open kernel modules on Linux 5.12 or "
                "later, or else `modprobe nvidia-peermem`.",
                port->name, why_not);
}
