#include "src/topo/survey.h"

#include "src/base/log.h"

#include <pthread.h>
#include <stdlib.h>

static bool is_smaller(hwloc_obj_t node, hwloc_obj_t other)
{
    int excess = hwloc_bitmap_weight(node->cpuset) - hwloc_bitmap_weight(other->cpuset);
    return excess ? excess < 0 : node->os_index < other->os_index;
}

/* Memory without processors, such as a GPU's on Grace, borrows the set of those near it. Such a
 * node has a wider set or a higher number than their own. */
static int node_above(hwloc_topology_t topology, hwloc_obj_t device)
{
    hwloc_obj_t above = hwloc_get_non_io_ancestor_obj(topology, device), best = NULL, node = NULL;
    while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)))
        if (hwloc_bitmap_intersects(node->cpuset, above->cpuset) &&
            (!best || is_smaller(node, best)))
            best = node;
    /* What has no known affinity hangs from the root. */
    if (!best || (!above->parent && !hwloc_bitmap_isequal(best->cpuset, above->cpuset)))
        return NO_NODE;
    return (int)best->os_index;
}

/* Under the host bridge comes a root port, and then two bridges for each switch: its upstream port
 * and a downstream one. Returns the number of bridges down to `bridge`. */
static unsigned trace_bridges(hwloc_obj_t bridge, struct pci_device *device)
{
    if (bridge->type != HWLOC_OBJ_BRIDGE)
        return 0;
    unsigned above = trace_bridges(bridge->parent, device);
    if (above == 0)
        device->host_bridge = bridge->logical_index;
    else if (above % 2 == 0 && device->levels < MAX_SWITCH_LEVELS)
        device->switches[device->levels++] = bridge->logical_index;
    return above + 1;
}

static enum status list_devices(struct survey *survey)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_pcidev(survey->topology, object));) {
        const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
        struct pci_device device = {
            .address = pci_address_of(pci->domain, pci->bus, pci->dev, pci->func),
            .is_gpu = pci->vendor_id == NVIDIA_VENDOR && pci->class_id >> 8 == DISPLAY_CLASS,
            .node = node_above(survey->topology, object),
        };
        trace_bridges(object->parent, &device);
        TRY(pci_add(&survey->tree, &device));
    }
    return STATUS_OK;
}

static void configure(hwloc_topology_t topology)
{
    /* x86 would move the calling thread to each core in turn. The others wake GPUs and displays. */
    static const char *const unwanted[] = {"x86",  "cuda", "nvml",     "opencl",
                                           "rsmi", "gl",   "levelzero"};
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      unwanted[i]);
    /* Processes in different cgroups must see the same machine. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
}

enum status survey_import(const char *xml, size_t size, struct survey *survey)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return fail_out_of_memory();
    configure(topology);
    if ((xml && hwloc_topology_set_xmlbuffer(topology, xml, (int)size) != 0) ||
        hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return STATUS_OK;
    }
    survey->topology = topology;
    unsigned wanted = 1;
    hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &wanted, &survey->latencies,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    return list_devices(survey);
}

void survey_release(struct survey *survey)
{
    if (survey->latencies)
        hwloc_distances_release(survey->topology, survey->latencies);
    if (survey->topology)
        hwloc_topology_destroy(survey->topology);
    free(survey->tree.devices);
    *survey = (struct survey){0};
}

static struct survey system_survey;

static void discover(void)
{
    if (survey_import(NULL, 0, &system_survey) == STATUS_OK && system_survey.topology)
        return;
    survey_release(&system_survey);
    log_line(LOG_WARNING, "hwloc cannot describe this machine, so GPUs may get distant NICs. "
                          "Check HWLOC_XMLFILE if it is set, or set NCCL_TOPO_FILE.");
}

const struct survey *survey_of_system(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    return &system_survey;
}

uint32_t survey_latency(const struct survey *survey, int from_node, int to_node)
{
    if (!survey->latencies)
        return UINT32_MAX;
    hwloc_obj_t from = hwloc_get_numanode_obj_by_os_index(survey->topology, from_node);
    hwloc_obj_t to = hwloc_get_numanode_obj_by_os_index(survey->topology, to_node);
    hwloc_uint64_t there, back;
    if (hwloc_distances_obj_pair_values(survey->latencies, from, to, &there, &back) != 0)
        return UINT32_MAX;
    return there;
}
