/* The machines that can be simulated. */
#ifndef GPUSIM_MACHINE_MODEL_H
#define GPUSIM_MACHINE_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MODEL_UUID_BYTES = 16, MODEL_UUID_TEXT = 41, MODEL_BUS_ID_TEXT = 16 };

/* It is copied into memory that processes share, so it holds no pointer. */
struct model {
    char name[24];
    char summary[72];
    char gpu_name[48];
    int gpus;
    int capability; /* 90 stands for 9.0 */
    int multiprocessors;
    int shared_bytes_per_multiprocessor;
    uint64_t memory_bytes;
    int nvlinks;          /* from each GPU to the switches */
    int multicast_groups; /* 0 where there is no multicast */
};

extern const struct model models[];
extern const size_t model_count;

void model_uuid(int gpu, uint8_t uuid[MODEL_UUID_BYTES]);
void model_uuid_text(int gpu, char text[MODEL_UUID_TEXT]);
int model_pci_bus(int gpu);
void model_bus_id(int gpu, char text[MODEL_BUS_ID_TEXT]);

/* Takes [domain:]bus:device[.function]. Returns -1 when no GPU is there. */
int model_gpu_at(const struct model *model, const char *bus_id);

#endif
