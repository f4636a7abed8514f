#include "src/topo/machine.h"

#include "src/base/settings.h"
#include "src/topo/file.h"
#include "src/topo/nvml.h"

#include <string.h>
#include <unistd.h>

/* Where NVIDIA's daemon for virtual machines leaves its description. */
static const char default_file[] = "/var/run/nvidia-topologyd/virtualTopology.xml";

enum status machine_open(struct machine *machine)
{
    char path[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_TOPO_FILE, path));
    *machine = (struct machine){.system = survey_of_system()};
    if (!*path && access(default_file, R_OK) != 0)
        return STATUS_OK;
    enum status status = topology_file_read(*path ? path : default_file, &machine->file);
    if (status != STATUS_OK)
        machine_close(machine);
    return status;
}

void machine_close(struct machine *machine)
{
    survey_release(&machine->file);
}

static void insert(pci_address gpu, pci_address *gpus, uint32_t *count)
{
    uint32_t place = 0;
    while (place < *count && gpus[place] < gpu)
        place++;
    if (gpu == NO_PCI_ADDRESS || *count == MAX_MACHINE_GPUS ||
        (place < *count && gpus[place] == gpu))
        return;
    memmove(gpus + place + 1, gpus + place, (*count - place) * sizeof *gpus);
    gpus[place] = gpu;
    ++*count;
}

static void insert_all(const struct pci_tree *tree, pci_address *gpus, uint32_t *count)
{
    for (uint32_t i = 0; i < tree->count; i++)
        if (tree->devices[i].is_gpu)
            insert(tree->devices[i].address, gpus, count);
}

/* NVML alone would not do: in a container it lists only that container's GPUs. */
uint32_t machine_gpus(const struct machine *machine, pci_address gpus[MAX_MACHINE_GPUS])
{
    uint32_t count = 0;
    insert_all(&machine->system->tree, gpus, &count);
    insert_all(&machine->file.tree, gpus, &count);
    for (unsigned index = 0, listed = nvml_gpu_count(); index < listed; index++)
        insert(nvml_address_of(index), gpus, &count);
    return count;
}

const struct pci_device *machine_device(const struct machine *machine, pci_address address)
{
    const struct pci_device *device = pci_find(&machine->file.tree, address);
    return device ? device : pci_find(&machine->system->tree, address);
}

static struct route route_by_nodes(const struct machine *machine, int from, int to)
{
    if (from == to)
        return (struct route){DISTANCE_PHB, 1};
    const struct survey *survey = machine->file.latencies ? &machine->file : machine->system;
    return (struct route){DISTANCE_SYS, survey_latency(survey, from, to)};
}

static struct route route_in_tree(const struct machine *machine, const struct pci_device *gpu,
                                  const struct pci_device *nic)
{
    uint32_t shared = 0;
    while (shared < gpu->levels && shared < nic->levels &&
           gpu->switches[shared] == nic->switches[shared])
        shared++;
    uint32_t unshared = gpu->levels + nic->levels - 2 * shared;
    if (shared > 0)
        return (struct route){unshared ? DISTANCE_PXB : DISTANCE_PIX, unshared};
    /* A VM that hides its switches may still give each a host bridge. */
    if (gpu->node == nic->node && gpu->host_bridge == nic->host_bridge)
        return (struct route){DISTANCE_PHB, 0};
    return route_by_nodes(machine, gpu->node, nic->node);
}

struct route machine_route(const struct machine *machine, pci_address gpu, pci_address nic)
{
    const struct pci_tree *trees[] = {&machine->file.tree, &machine->system->tree};
    for (size_t i = 0; i < sizeof trees / sizeof(void *); i++) {
        const struct pci_device *from = pci_find(trees[i], gpu), *to = pci_find(trees[i], nic);
        if (from && to)
            return route_in_tree(machine, from, to);
    }
    const struct pci_device *from = machine_device(machine, gpu),
                            *to = machine_device(machine, nic);
    if (from && to)
        return route_by_nodes(machine, from->node, to->node);
    return (struct route){DISTANCE_SYS, UINT32_MAX};
}
