#include "src/base/settings/table.h"

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

#define DISTANCES WORDS("LOC", "NVL", "NVB", "C2C", "PIX", "PXB", "P2C", "PXN", "PHB", "SYS")

#define FORCING(collective, called, ...)                                                         \
    [SETTING_##collective##_ALGO] = {"NCCL_TUTTI_" #collective "_ALGO", KIND_RANGES,             \
                                     "Forces the algorithm of " called ", or picks it by size.", \
                                     WORDS("auto", __VA_ARGS__), .must_agree = true}

/* A list of the first `count` words for each function. */
#define ALL_LISTS(count) (INT64_C(0x0101010101) * ((1 << (count)) - 1))

/* clang-format off */
const struct description setting_table[SETTING_COUNT] = {
    [SETTING_CONF_FILE] = {"NCCL_CONF_FILE", KIND_TEXT,
        "A file of settings to read in place of ~/.nccl.conf. Only the environment can name it."},
    [SETTING_DEBUG] = {"NCCL_DEBUG", KIND_WORD,
        "What to log besides warnings: the version, then errors, then set-up, then every call.",
        WORDS("NONE", "VERSION", "WARN", "INFO", "ABORT", "TRACE"), .for_log = true},
    [SETTING_DEBUG_SUBSYS] = {"NCCL_DEBUG_SUBSYS", KIND_LIST,
        "Picks the lines of INFO and TRACE: INIT for communicators, ENV for settings, and COLL, "
        "CALL or TUNING for every call.",
        WORDS("INIT", "COLL", "P2P", "SHM", "NET", "GRAPH", "TUNING", "ENV", "ALLOC", "CALL",
              "PROXY", "NVLS", "BOOTSTRAP", "REG", "PROFILE", "RAS", "DESTROY", "ALLOC_HOST"),
        .fallback = -1, .for_log = true},
    [SETTING_DEBUG_FILE] = {"NCCL_DEBUG_FILE", KIND_TEXT,
        "From WARN up, the log is appended to this file, not standard error. %h stands for the "
        "host and %p for the process id.",
        .for_log = true},
    [SETTING_NVTX_DISABLE] = {"NCCL_NVTX_DISABLE", KIND_SWITCH,
        "Hides the calls from profilers. Only its value at the first call counts.",
        .most = 1, .for_log = true},

    [SETTING_SOCKET_IFNAME] = {"NCCL_SOCKET_IFNAME", KIND_TEXT,
        "The interfaces on which ranks may meet, as prefixes between commas. A leading ^ excludes "
        "them, and then = makes them whole names."},
    [SETTING_SOCKET_FAMILY] = {"NCCL_SOCKET_FAMILY", KIND_WORD,
        "Restricts that meeting to IPv4 or IPv6.",
        WORDS("auto", "AF_INET", "AF_INET6")},
    [SETTING_COMM_ID] = {"NCCL_COMM_ID", KIND_TEXT,
        "Where ranks meet, as host:port or [IPv6 address]:port on rank 0's host. Every rank then "
        "gets the same id from ncclGetUniqueId. Communicators must be made one after another."},
    [SETTING_JOB_TOKEN] = {"NCCL_TUTTI_JOB_TOKEN", KIND_TEXT,
        "Random text that all ranks share. The rendezvous at NCCL_COMM_ID admits only those who "
        "have it. Unset, it is the launcher's job id.",
        .is_secret = true},
    [SETTING_HOSTID] = {"NCCL_HOSTID", KIND_TEXT,
        "Ranks that differ in this count as being on different machines. Equal values do not put "
        "ranks on one machine: they must also reach each other through Unix sockets."},
    [SETTING_COMM_BLOCKING] = {"NCCL_COMM_BLOCKING", KIND_SWITCH,
        "Overrides the blocking field of ncclConfig_t.",
        .fallback = -1, .most = 1},
    [SETTING_GRAPH_MIXING_SUPPORT] = {"NCCL_GRAPH_MIXING_SUPPORT", KIND_SWITCH,
        "0 leaves event nodes out of CUDA graphs, as conditional graphs need. The program must then "
        "order each replay with the communicator's other work. Overrides graphUsageMode.",
        .fallback = -1, .most = 1},

    [SETTING_P2P_DISABLE] = {"NCCL_P2P_DISABLE", KIND_SWITCH,
        "Forbids access between GPUs. Those of one host then use shared host memory.",
        .most = 1},
    [SETTING_P2P_LEVEL] = {"NCCL_P2P_LEVEL", KIND_DISTANCE,
        "LOC acts as NCCL_P2P_DISABLE=1, and so do NVL, NVB and C2C on a GPU with no active NVLink. "
        "On such a GPU, other limits are not enforced and earn a warning.",
        DISTANCES, .fallback = DISTANCE_SYS},
    [SETTING_SHM_DISABLE] = {"NCCL_SHM_DISABLE", KIND_SWITCH,
        "Forbids shared host memory. Ranks that would need it use the network.",
        .most = 1},
    [SETTING_NVLS_ENABLE] = {"NCCL_NVLS_ENABLE", KIND_SWITCH,
        "0 on any rank turns multicast off. Otherwise it is used where all ranks can set it up.",
        .fallback = 2, .most = 2},
    [SETTING_CUMEM_ENABLE] = {"NCCL_CUMEM_ENABLE", KIND_SWITCH,
        "0 makes ncclMemAlloc return ordinary device memory. Communicators are not affected.",
        .fallback = 1, .least = -2, .most = 1},
    [SETTING_WIN_ENABLE] = {"NCCL_WIN_ENABLE", KIND_SWITCH,
        "0 on any rank makes every window NULL, so that collectives copy through the arena.",
        .fallback = 1, .most = 1},
    [SETTING_MULTI_RANK_GPU_ENABLE] = {"NCCL_MULTI_RANK_GPU_ENABLE", KIND_SWITCH,
        "Lets ranks of one communicator share a GPU.",
        .most = 1},

    [SETTING_NET] = {"NCCL_NET", KIND_WORD,
        "The transport between domains. Unset, it is verbs where all ranks have it, and else TCP.",
        WORDS("auto", "IB", "UCX", "Socket"), .for_network = true},
    [SETTING_IB_DISABLE] = {"NCCL_IB_DISABLE", KIND_SWITCH,
        "Forbids verbs.",
        .most = 1, .for_network = true},
    [SETTING_IB_HCA] = {"NCCL_IB_HCA", KIND_TEXT,
        "The verbs devices to use, listed as in NCCL_SOCKET_IFNAME. Each may end in :PORT.",
        .for_network = true},
    [SETTING_IB_GID_INDEX] = {"NCCL_IB_GID_INDEX", KIND_NUMBER,
        "The GID of every RoCE port. Unset, each port picks its own.",
        .fallback = -1, .least = -1, .most = 255, .for_network = true},
    [SETTING_IB_TC] = {"NCCL_IB_TC", KIND_NUMBER,
        "The traffic class of verbs packets.",
        .least = -1, .most = 255, .for_network = true},
    [SETTING_IB_SL] = {"NCCL_IB_SL", KIND_NUMBER,
        "The service level of verbs packets.",
        .least = -1, .most = 15, .for_network = true},
    [SETTING_IB_TIMEOUT] = {"NCCL_IB_TIMEOUT", KIND_NUMBER,
        "Verbs resends a packet after 4.096 microseconds times 2 to this power. 0 never does.",
        .fallback = 20, .most = 31, .for_network = true},
    [SETTING_IB_RETRY_CNT] = {"NCCL_IB_RETRY_CNT", KIND_NUMBER,
        "How often verbs resends a packet before the link fails.",
        .fallback = 7, .most = 7, .for_network = true},
    [SETTING_NET_GDR_LEVEL] = {"NCCL_NET_GDR_LEVEL", KIND_DISTANCE,
        "The farthest that a NIC may be from its GPU for GPUDirect. LOC turns GPUDirect off. "
        "P2C is PXB, and also the same CPU where that is Grace.",
        DISTANCES, .fallback = DISTANCE_P2C, .for_network = true},
    [SETTING_DMABUF_ENABLE] = {"NCCL_DMABUF_ENABLE", KIND_SWITCH,
        "0 leaves GPUDirect to the nvidia-peermem module.",
        .fallback = 1, .most = 1, .for_network = true},
    [SETTING_MNNVL_ENABLE] = {"NCCL_MNNVL_ENABLE", KIND_SWITCH,
        "0 keeps each NVLink domain within one host.",
        .fallback = 2, .most = 2, .for_network = true},
    [SETTING_TOPO_FILE] = {"NCCL_TOPO_FILE", KIND_TEXT,
        "The machine's PCI tree, in NCCL's XML or hwloc's, for a VM that hides it.",
        .for_network = true},

    [SETTING_MIN_CTAS] = {"NCCL_MIN_CTAS", KIND_NUMBER,
        "The fewest blocks for a call with enough data. Overrides minCTAs of ncclConfig_t.",
        .least = 1, .most = INT32_MAX},
    [SETTING_MAX_CTAS] = {"NCCL_MAX_CTAS", KIND_NUMBER,
        "The most blocks for a call. Overrides maxCTAs of ncclConfig_t.",
        .least = 1, .most = INT32_MAX},
    [SETTING_MIN_NCHANNELS] = {"NCCL_MIN_NCHANNELS", KIND_NUMBER,
        "Another lower bound on blocks. The highest on any rank holds.",
        .most = INT32_MAX},
    [SETTING_MAX_NCHANNELS] = {"NCCL_MAX_NCHANNELS", KIND_NUMBER,
        "Another upper bound on blocks. The lowest on any rank holds, and beats lower bounds.",
        .least = 1, .most = INT32_MAX},
    [SETTING_ALGO] = {"NCCL_ALGO", KIND_LISTS,
        "Leaving all-reduce neither NVLS nor NVLSTree turns multicast off. Leaving it only Tree "
        "turns NCCL_TUTTI_REPRODUCIBLE on.",
        WORDS("Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"),
        .fallback = ALL_LISTS(7), .must_agree = true},
    [SETTING_PROTO] = {"NCCL_PROTO", KIND_LISTS,
        "LL or LL128 allows the algorithms that end in -flag, and Simple allows the others.",
        WORDS("LL", "LL128", "Simple"),
        .fallback = ALL_LISTS(3), .must_agree = true},

    [SETTING_CC] = {"NCCL_TUTTI_CC", KIND_WORD,
        "Whether the GPUs are in Confidential Computing mode. Unset, the driver is asked.",
        WORDS("auto", "on", "off")},
    [SETTING_KEY_FILE] = {"NCCL_TUTTI_KEY_FILE", KIND_TEXT,
        "A file with a secret that all ranks share. All connections between them then use TLS."},
    [SETTING_TLS] = {"NCCL_TUTTI_TLS", KIND_WORD,
        "Unset, a key turns TLS on, and Confidential Computing without one keeps a job on one "
        "host. on demands a key. off talks in clear, whatever the key and the mode.",
        WORDS("auto", "on", "off")},
    [SETTING_REPRODUCIBLE] = {"NCCL_TUTTI_REPRODUCIBLE", KIND_SWITCH,
        "Gives each reduced element the same bits whatever the count, offset, blocks or run. It "
        "turns multicast off.",
        .most = 1, .must_agree = true},
    FORCING(ALLREDUCE, "all-reduce", "oneshot-flag", "oneshot", "twoshot-flag", "twoshot",
            "multicast"),
    FORCING(ALLTOALL, "all-to-all", "direct-flag", "direct"),
    FORCING(ALLGATHER, "all-gather", "direct-flag", "direct"),
    FORCING(REDUCESCATTER, "reduce-scatter", "oneshot-flag", "oneshot"),
    FORCING(GATHER, "gather", "direct-flag", "direct"),
    FORCING(SCATTER, "scatter", "direct-flag", "direct"),
    FORCING(BROADCAST, "broadcast", "direct-flag", "direct", "relay"),
    FORCING(REDUCE, "reduce", "oneshot-flag", "oneshot", "twoshot"),
    [SETTING_RAIL_ALGO] = {"NCCL_TUTTI_RAIL_ALGO", KIND_WORD,
        "Forces the schedule between domains, for the collectives that can follow it.",
        WORDS("auto", "direct", "butterfly", "tree", "ring"), .must_agree = true},
    [SETTING_PROXY_SPIN] = {"NCCL_TUTTI_PROXY_SPIN", KIND_NUMBER,
        "Milliseconds that a proxy thread goes on spinning after its last work for a GPU.",
        .fallback = 1000, .most = 1000000000},
    [SETTING_PATH_TIMEOUT] = {"NCCL_TUTTI_PATH_TIMEOUT", KIND_NUMBER,
        "Seconds that data waits for a path after a link has failed. 0 waits for ever.",
        .fallback = 20, .most = 1000000},
    [SETTING_EARLY_LAUNCH] = {"NCCL_TUTTI_EARLY_LAUNCH", KIND_SWITCH,
        "0 turns off programmatic dependent launch, for programs that cannot read such edges of a "
        "CUDA graph.",
        .fallback = 1, .most = 1},
    [SETTING_CHUNK_SIZE] = {"NCCL_TUTTI_CHUNK_SIZE", KIND_NUMBER,
        "The bytes that a block moves in one step. A communicator's memory grows with it. "
        "Host ranks in several domains take 131072 to mean four times as much.",
        .fallback = DEFAULT_CHUNK_BYTES, .least = 1 << 10, .most = 16 << 20, .must_agree = true},
    [SETTING_GPU_MEMORY_LIMIT] = {"NCCL_TUTTI_GPU_MEMORY_LIMIT", KIND_NUMBER,
        "The most bytes that a process's communicators may keep on one GPU, without their routers. "
        "An init that goes over it fails. 0 sets no limit.",
        .most = INT64_C(1) << 40},
    [SETTING_GPU_TOTAL_LIMIT] = {"NCCL_TUTTI_GPU_TOTAL_LIMIT", KIND_NUMBER,
        "The most bytes that a process's communicators and routers together may keep on one GPU. "
        "Making one that goes over it fails. 0 sets no limit.",
        .most = INT64_C(1) << 40},
    [SETTING_INIT_TIMEOUT] = {"NCCL_TUTTI_INIT_TIMEOUT", KIND_NUMBER,
        "Seconds that init waits for the other ranks. 0 waits for ever.",
        .fallback = 1800, .most = 1000000},
    [SETTING_STALL_WARNING] = {"NCCL_TUTTI_STALL_WARNING", KIND_NUMBER,
        "Seconds that a call waits for a rank before one warning names it. 0 never warns.",
        .fallback = 60, .most = 1000000},
    [SETTING_TIMEOUT] = {"NCCL_TUTTI_TIMEOUT", KIND_NUMBER,
        "Seconds that a call waits for a rank before all ranks get ncclTimeout. 0 waits for ever.",
        .fallback = 0, .most = 1000000},
    [SETTING_MATCH_EMPTY_CALLS] = {"NCCL_TUTTI_MATCH_EMPTY_CALLS", KIND_SWITCH,
        "Requires all ranks to make each collective whose count is 0, so that one with another "
        "count is always an error.",
        .most = 1, .must_agree = true},
};
/* clang-format on */

const struct ignored_group ignored_groups[] = {
    {"Tutti's network has no such option, but for those that its settings list",
     "IB_* NET_* NETDEVS_POLICY OOB_NET_* COLLNET_* GDR* GIN_* MNNVL_* PXN_* P2P_PXN_LEVEL "
     "P2P_NET_CHUNKSIZE CROSS_NIC NSOCKS_PERTHREAD SOCKET_NTHREADS SOCKET_MAGIC SOCKET_RETRY_* "
     "SOCKET_POLL_TIMEOUT_MSEC UID_STAGGER_* IGNORE_NET_MISMATCH IGNORE_COLLNET_MISMATCH "
     "ALLOC_P2P_NET_LL_BUFFERS PROXY_*"},
    {"it tunes NCCL's own kernels and buffers",
     "BUFFSIZE CHUNK_SIZE NTHREADS LL_* LL128_* P2P_LL_THRESHOLD TREE_THRESHOLD "
     "SINGLE_RING_THRESHOLD MIN_NRINGS MAX_NRINGS MIN_P2P_NCHANNELS MAX_P2P_NCHANNELS "
     "NVLS_NCHANNELS NVLS_CHUNKSIZE PAT_ENABLE CTA_POLICY CGA_CLUSTER_SIZE MEM_SYNC_DOMAIN "
     "SET_STACK_SIZE SYM_*"},
    {"Tutti connects all pairs of a domain at init, and copies through its own memory",
     "TOPO_DUMP_* NVB_DISABLE P2P_DIRECT_DISABLE RUNTIME_CONNECT IGNORE_CPU_AFFINITY "
     "IPC_USE_ABSTRACT_SOCKET CUMEM_HOST_ENABLE LOCAL_REGISTER LEGACY_CUDA_REGISTER "
     "RMA_*"},
    {"Tutti launches and captures work in one way",
     "LAUNCH_* GRAPH_REGISTER GRAPH_HELPER_DISABLE GRAPH_STREAM_ORDERING GRAPH_FILE "
     "GRAPH_DUMP_FILE"},
    {"Tutti has no such plugin, service or option",
     "ENV_PLUGIN TUNER_* PROFILER_* RAS_* CHECKS_DISABLE CHECK_* DEBUG_TIMESTAMP_* SET_THREAD_NAME "
     "NO_CACHE PARAM_DUMP_ALL"},
    {0},
};
