/* Reading the structs that carry their size, from any version of NCCL's header or of ours. */
#ifndef TUTTI_API_CONFIG_H
#define TUTTI_API_CONFIG_H

#include "src/api/entry.h"

/* `config` may be NULL. */
enum status config_read(const char *function, const ncclConfig_t *config,
                        struct comm_options *options);

/* Completes a call that is otherwise filled in. `config` may be NULL. */
enum status config_read_call(const char *function, const ncclCollConfig_t *config,
                             const struct model *model, struct call *call);

/* For the structs of tutti.h, whose sizeof is `known` here. A later release's will do, as long as
 * it asks for nothing that this one lacks. */
enum status check_struct(const char *function, const char *name, const void *given, size_t known);

#endif
