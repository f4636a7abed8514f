/* Reading an ncclConfig_t from any version of NCCL's header. */
#ifndef TUTTI_API_CONFIG_H
#define TUTTI_API_CONFIG_H

#include "src/api/entry.h"

/* `config` may be NULL. */
enum status config_read(const char *function, const ncclConfig_t *config,
                        struct comm_options *options);

#endif
