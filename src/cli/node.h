/* What `tutti info` finds out about this node. */
#ifndef TUTTI_CLI_NODE_H
#define TUTTI_CLI_NODE_H

#include "src/cli/gpus.h"
#include "src/comm/carrier.h"
#include "src/topo/machine.h"

enum { MOST_FINDINGS = 256, FINDING_BYTES = 1024 };

struct node_gpu {
    uint32_t index; /* as CUDA numbers it */
    char name[GPU_NAME_BYTES];
    struct carrier carrier; /* with no stripes if it has no way to other nodes */
    const char *gpudirect;  /* "dma-buf", "peermem" or NULL */
};

struct node {
    struct settings settings;
    enum confidential confidential;
    enum guard_kind guard;

    /* The GPUs that can be used, as the ranks of one communicator. */
    uint32_t gpu_count;
    struct node_gpu gpus[MAX_MACHINE_GPUS];
    struct profile profiles[MAX_MACHINE_GPUS];
    uint32_t leaders[MAX_MACHINE_GPUS];
    bool multicast;

    const struct transport *transport; /* or NULL if none works */
    struct nic nics[MAX_NICS];
    uint32_t nic_count;

    struct finding {
        enum severity { SEVERITY_WARNING, SEVERITY_ERROR } severity;
        char text[FINDING_BYTES];
    } findings[MOST_FINDINGS];
    uint32_t finding_count;
};

/* Fills a node of zeros. Whatever fails is a finding, and so is each warning of the library. */
void node_inspect(struct node *node);

/* For the parts of the inspection. A finding that is already there is left out. */
void node_note(struct node *node, enum severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Notes a failure as an error, and says whether there was none. */
bool node_check(struct node *node, enum status status);

#endif
