/* Rules that make calls fail on purpose: FUNCTION[:call=N[+]][:gpu=I,J...][:error=CODE]. */
#ifndef GPUSIM_MACHINE_FAULT_H
#define GPUSIM_MACHINE_FAULT_H

#include "tests/gpusim/gpusim.h"

/* Holds rules, separated by spaces. Each process reads it when it first calls CUDA. */
#define FAULT_VARIABLE "GPUSIM_FAIL"

struct fault {
    char function[56];
    long first_call; /* counted from 1, apart for each process and current GPU */
    long last_call;
    bool any_gpu;
    bool gpus[GPUSIM_MAX_GPUS];
    int error;
};

/* Returns NULL, or what is wrong with the rule. */
const char *fault_parse(const char *rule, struct fault *fault);

#endif
