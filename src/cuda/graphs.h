/* Counts the CUDA graphs that hold a communicator's launches. */
#ifndef TUTTI_CUDA_GRAPHS_H
#define TUTTI_CUDA_GRAPHS_H

#include "src/cuda/driver.h"

struct graphs;

enum status graphs_open(struct graphs **graphs);

/* It counts until it and every executable made from it have been destroyed. */
enum status graphs_add(struct graphs *graphs, CUgraph graph);

bool graphs_exist(const struct graphs *graphs);
void graphs_close(struct graphs *graphs);

#endif
