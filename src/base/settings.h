/* The variables that Tutti obeys, from the environment and NCCL's configuration files. One table,
 * in settings/table.c, describes them all. */
#ifndef TUTTI_BASE_SETTINGS_H
#define TUTTI_BASE_SETTINGS_H

#include "src/base/status.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum setting {
    SETTING_CONF_FILE,
    SETTING_DEBUG,
    SETTING_DEBUG_SUBSYS,
    SETTING_DEBUG_FILE,
    SETTING_NVTX_DISABLE,
    SETTING_SOCKET_IFNAME,
    SETTING_SOCKET_FAMILY,
    SETTING_COMM_ID,
    SETTING_JOB_TOKEN,
    SETTING_HOSTID,
    SETTING_COMM_BLOCKING,
    SETTING_GRAPH_MIXING_SUPPORT,
    SETTING_P2P_DISABLE,
    SETTING_P2P_LEVEL,
    SETTING_SHM_DISABLE,
    SETTING_NVLS_ENABLE,
    SETTING_CUMEM_ENABLE,
    SETTING_WIN_ENABLE,
    SETTING_MULTI_RANK_GPU_ENABLE,
    SETTING_NET,
    SETTING_IB_DISABLE,
    SETTING_IB_HCA,
    SETTING_IB_GID_INDEX,
    SETTING_IB_TC,
    SETTING_IB_SL,
    SETTING_IB_TIMEOUT,
    SETTING_IB_RETRY_CNT,
    SETTING_NET_GDR_LEVEL,
    SETTING_DMABUF_ENABLE,
    SETTING_MNNVL_ENABLE,
    SETTING_TOPO_FILE,
    SETTING_MIN_CTAS,
    SETTING_MAX_CTAS,
    SETTING_MIN_NCHANNELS,
    SETTING_MAX_NCHANNELS,
    SETTING_ALGO,
    SETTING_PROTO,
    SETTING_CC,
    SETTING_KEY_FILE,
    SETTING_TLS,
    SETTING_REPRODUCIBLE,
    SETTING_ALLREDUCE_ALGO,
    SETTING_ALLTOALL_ALGO,
    SETTING_ALLGATHER_ALGO,
    SETTING_REDUCESCATTER_ALGO,
    SETTING_GATHER_ALGO,
    SETTING_SCATTER_ALGO,
    SETTING_BROADCAST_ALGO,
    SETTING_REDUCE_ALGO,
    SETTING_RAIL_ALGO,
    SETTING_PROXY_SPIN,
    SETTING_PATH_TIMEOUT,
    SETTING_EARLY_LAUNCH,
    SETTING_CHUNK_SIZE,
    SETTING_GPU_MEMORY_LIMIT,
    SETTING_GPU_TOTAL_LIMIT,
    SETTING_INIT_TIMEOUT,
    SETTING_STALL_WARNING,
    SETTING_TIMEOUT,
    SETTING_MATCH_EMPTY_CALLS,
    SETTING_COUNT,
};

enum { SETTING_TEXT_BYTES = 1024, DEFAULT_CHUNK_BYTES = 128 << 10 };

/* A word's value is its place in the setting's list, and a list's has a bit for each place. A value
 * below a setting's range stands for "unset". */
struct settings {
    int64_t values[SETTING_COUNT];
};

/* Some of the words, by place. */
enum { FAMILY_ANY, FAMILY_INET, FAMILY_INET6 };
enum { CC_AUTO, CC_ON, CC_OFF };
enum { TLS_AUTO, TLS_ON, TLS_OFF };
enum { NET_AUTO, NET_IB, NET_UCX, NET_SOCKET };
enum {
    DISTANCE_LOC,
    DISTANCE_NVL,
    DISTANCE_PIX = 4,
    DISTANCE_PXB,
    DISTANCE_P2C,
    DISTANCE_PHB = 8,
    DISTANCE_SYS,
};
enum { ALGO_TREE = 1 << 0, ALGO_NVLS = 1 << 4, ALGO_NVLS_TREE = 1 << 5 };
enum { PROTO_LL = 1 << 0, PROTO_LL128 = 1 << 1, PROTO_SIMPLE = 1 << 2 };

/* The collectives for which NCCL_ALGO and NCCL_PROTO hold a list each, in a byte of the value. */
enum function {
    FUNCTION_BROADCAST,
    FUNCTION_REDUCE,
    FUNCTION_ALLGATHER,
    FUNCTION_REDUCESCATTER,
    FUNCTION_ALLREDUCE,
    FUNCTION_COUNT,
};

static inline unsigned list_for(int64_t lists, enum function function)
{
    return (uint64_t)lists >> 8 * function & 0xff;
}

/* The setting of a collective's algorithm has ranges of sizes, for the communicators that it
 * names. After the last comes "auto" without end. */
enum { MOST_RANGES = 6 };
#define NO_END UINT64_MAX

struct size_range {
    uint32_t word;
    uint64_t most_bytes; /* of the whole buffer */
};

struct audience {
    uint32_t ranks;
    bool on_gpu;
};

struct size_range range_at(int64_t value, unsigned place);

/* Settings are read at each use, since programs change their environment after loading us. */
enum status setting_read(enum setting setting, int64_t *value);

/* Fails on the first bad value, but fills in all: the bad ones with their defaults. Those of the
 * network are checked apart, so that they cannot stop a job that needs no network. */
enum status settings_read(struct settings *settings);
enum status settings_check_network(void);

/* Reads again those that depend on the communicator, once its size is known. settings_read has
 * checked their text for all communicators. */
void settings_fit(struct settings *settings, struct audience audience);

/* Any setting's value, in its clean spelling. */
enum status setting_read_text(enum setting setting, char text[SETTING_TEXT_BYTES]);

/* Sets up the log, and then reports what is set, misspelt or ignored: each thing once a process. */
void settings_apply_debug(void);

/* Fails if another rank differs in a setting that shapes the protocol. */
enum status settings_compare(const struct settings *first, const struct settings *other,
                             int other_rank);
enum status setting_compare(enum setting setting, const struct settings *first,
                            const struct settings *other, int other_rank);

/* Prints every setting with its value, where that came from, and its meaning. Then it lists the
 * variables of NCCL that are ignored. */
void settings_dump(FILE *stream);

const char *setting_name(enum setting setting);
bool setting_is_text(enum setting setting);

/* The word for a value, or NULL past the end of the list. */
const char *setting_word(enum setting setting, int64_t value);

#endif
