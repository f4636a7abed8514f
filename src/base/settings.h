/* The environment variables that Tutti obeys. One table in settings.c describes them all. */
#ifndef TUTTI_BASE_SETTINGS_H
#define TUTTI_BASE_SETTINGS_H

#include "src/base/status.h"

#include <stdint.h>

enum setting {
    SETTING_DEBUG,
    SETTING_SOCKET_IFNAME,
    SETTING_NVLS_ENABLE,
    SETTING_CUMEM_ENABLE,
    SETTING_MULTI_RANK_GPU_ENABLE,
    SETTING_MIN_CTAS,
    SETTING_MAX_CTAS,
    SETTING_COMM_BLOCKING,
    SETTING_REPRODUCIBLE,
    SETTING_ALLREDUCE_ALGO,
    SETTING_ALLTOALL_ALGO,
    SETTING_ALLGATHER_ALGO,
    SETTING_REDUCESCATTER_ALGO,
    SETTING_GATHER_ALGO,
    SETTING_SCATTER_ALGO,
    SETTING_BROADCAST_ALGO,
    SETTING_REDUCE_ALGO,
    SETTING_CHUNK_SIZE,
    SETTING_INIT_TIMEOUT,
    SETTING_COUNT,
};

enum { SETTING_TEXT_BYTES = 256 };

/* A word's value is its place in the setting's list. Where 0 is below a setting's range, it stands
 * for "unset". */
struct settings {
    int64_t values[SETTING_COUNT];
};

/* Settings are read at each use, since programs change their environment after loading us. */
enum status setting_read(enum setting setting, int64_t *value);
enum status setting_read_text(enum setting setting, char text[SETTING_TEXT_BYTES]);
enum status settings_read(struct settings *settings);

/* Sets the log level from NCCL_DEBUG. A bad value is only worth a warning. */
void settings_apply_debug(void);

/* Fails if another rank differs in a setting that shapes the protocol. */
enum status settings_compare(const struct settings *first, const struct settings *other,
                             int other_rank);

const char *setting_name(enum setting setting);

/* The word for a value, or NULL past the end of the list. */
const char *setting_word(enum setting setting, int64_t value);

#endif
