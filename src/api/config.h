/* Reading an ncclConfig_t from any version of NCCL's header. */
#ifndef TUTTI_API_CONFIG_H
#define TUTTI_API_CONFIG_H

#include "src/api/entry.h"

/* `config` may be NULL. */
enum status config_read(const char *function, const ncclConfig_t *config,
                        struct comm_options *options);

/* Completes a call that is otherwise filled in. `config` may be NULL. */
enum status config_read_call(const char *function, const ncclCollConfig_t *config,
                             const struct model *model, struct call *call);

#endif
