/* Reduction operations: the built-in ones, and those that a program makes. */
#ifndef TUTTI_API_OPS_H
#define TUTTI_API_OPS_H

#include "src/api/handle.h"

/* The result is a copy, so the operation may be destroyed before its group ends. */
enum status op_resolve(const char *function, ncclComm_t comm, ncclRedOp_t op, enum type type,
                       struct reduction *reduction);

#endif
