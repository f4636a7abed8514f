/* Reads a topology file, in NCCL's XML or in hwloc's. */
#ifndef TUTTI_TOPO_FILE_H
#define TUTTI_TOPO_FILE_H

#include "src/topo/survey.h"

/* Fills an empty survey, which is to be released even after a failure. */
enum status topology_file_read(const char *path, struct survey *survey);

#endif
