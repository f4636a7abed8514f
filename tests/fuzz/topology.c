/* The input is read as NCCL_TOPO_FILE, and the GPUs in it then choose among its other devices. */
#include "src/topo/machine.h"
#include "src/topo/rails.h"
#include "tests/fuzz/target.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_NICS = 8 };

void __lsan_disable(void), __lsan_enable(void);

/* hwloc leaks the object at which it rejects a file. A topology that we failed to destroy would
 * still be reported, since that is allocated earlier. */
__typeof__(hwloc_topology_load) __real_hwloc_topology_load, __wrap_hwloc_topology_load;
int __wrap_hwloc_topology_load(hwloc_topology_t topology)
{
    __lsan_disable();
    int result = __real_hwloc_topology_load(topology);
    __lsan_enable();
    return result;
}

static void spell(pci_address address, char bus_id[BUS_ID_BYTES])
{
    snprintf(bus_id, BUS_ID_BYTES, "%x:%02x:%02x.%x", (unsigned)(address >> 24),
             (unsigned)(address >> 16 & 0xff), (unsigned)(address >> 8 & 0xff),
             (unsigned)(address & 0xff));
    insist(pci_parse(bus_id) == address);
}

static void choose_rails(const struct pci_tree *tree)
{
    struct nic nics[MOST_NICS] = {0};
    uint32_t count = 0;
    char gpu[BUS_ID_BYTES] = "";
    for (uint32_t i = tree->count; i-- > 0;) {
        if (tree->devices[i].is_gpu)
            spell(tree->devices[i].address, gpu);
        else if (count < MOST_NICS)
            spell(tree->devices[i].address, nics[count++].bus_id);
    }
    if (!*gpu || count == 0)
        return;
    struct nic_choice choice;
    insist(rails_for_gpu(gpu, nics, count, &choice) == STATUS_OK);
    insist(choice.count >= 1 && choice.count <= MAX_STRIPES);
    for (uint32_t i = 0; i < choice.count; i++)
        insist(choice.nics[i] < count);
}

bool try_input(const uint8_t *data, size_t bytes)
{
    const char *path = file_with(data, bytes);
    setenv("NCCL_TOPO_FILE", path, 1);
    struct machine machine;
    if (machine_open(&machine) != STATUS_OK)
        return false;
    choose_rails(&machine.file.tree);
    machine_close(&machine);
    return true;
}
