/* One description of a machine: hwloc's of this one, or that of a file. */
#ifndef TUTTI_TOPO_SURVEY_H
#define TUTTI_TOPO_SURVEY_H

#include "src/topo/pci.h"

#include <hwloc.h>

struct survey {
    struct pci_tree tree;
    hwloc_topology_t topology;           /* NULL unless hwloc made the survey */
    struct hwloc_distances_s *latencies; /* between NUMA nodes, or NULL */
};

/* Made once a process, and empty if hwloc fails. */
const struct survey *survey_of_system(void);

/* From hwloc's XML, whose size includes a final NUL, or with NULL from the system. Leaves
 * `topology` NULL if hwloc rejects it. */
enum status survey_import(const char *xml, size_t size, struct survey *survey);

void survey_release(struct survey *survey);

/* In the firmware's units, or UINT32_MAX if unknown. */
uint32_t survey_latency(const struct survey *survey, int from_node, int to_node);

#endif
