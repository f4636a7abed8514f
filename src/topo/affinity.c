/* Where a thread that serves a NIC should run. */
#include "src/topo/machine.h"
#include "src/topo/rails.h"

/* NULL if a file names a node that is not here: then it describes some other machine. */
static hwloc_const_cpuset_t processors_near(const struct machine *machine, const struct nic *nic)
{
    hwloc_topology_t topology = machine->system->topology;
    const struct pci_device *device = machine_device(machine, pci_parse(nic->bus_id));
    if (!device || device->node == NO_NODE)
        return hwloc_topology_get_topology_cpuset(topology);
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, device->node);
    return node ? node->cpuset : NULL;
}

static bool is_one_core(hwloc_topology_t topology, hwloc_const_cpuset_t set)
{
    hwloc_obj_t core =
        hwloc_get_next_obj_covering_cpuset_by_type(topology, set, HWLOC_OBJ_CORE, NULL);
    return core ? hwloc_bitmap_isincluded(set, core->cpuset) : hwloc_bitmap_weight(set) == 1;
}

/* A binding to several cores is somebody's plan, and is only narrowed. A binding to one was meant
 * for the rank's own thread, with which this one would have to take turns. */
static void move(hwloc_topology_t topology, hwloc_const_cpuset_t near, hwloc_cpuset_t bound,
                 hwloc_cpuset_t target)
{
    if (hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_THREAD) != 0)
        return;
    hwloc_const_cpuset_t room =
        is_one_core(topology, bound) ? hwloc_topology_get_allowed_cpuset(topology) : bound;
    hwloc_bitmap_and(target, room, near);
    bool gains_nothing = hwloc_bitmap_iszero(target) || hwloc_bitmap_isequal(target, bound);
    hwloc_set_cpubind(topology, gains_nothing ? room : target, HWLOC_CPUBIND_THREAD);
}

void rails_move_near(const struct nic *nic)
{
    hwloc_topology_t topology = survey_of_system()->topology;
    struct machine machine;
    if (!topology || !hwloc_topology_is_thissystem(topology) || machine_open(&machine) != STATUS_OK)
        return;
    hwloc_const_cpuset_t near = processors_near(&machine, nic);
    hwloc_cpuset_t bound = hwloc_bitmap_alloc(), target = hwloc_bitmap_alloc();
    if (near && bound && target)
        move(topology, near, bound, target);
    hwloc_bitmap_free(target);
    hwloc_bitmap_free(bound);
    machine_close(&machine);
}
