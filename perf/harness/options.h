/* The command line, as it was given. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include <stdbool.h>

enum {
    UNSET = -1,
    EVERY = -2, /* "all", for type and op */
    EVERY_ROOT = -1,
    MAX_RANKS = 1 << 20,
    MAX_OWN_RANKS = 4096, /* that one command starts */
};

enum memory_kind { MEMORY_GPU, MEMORY_HOST };
enum average { AVERAGE_RANK_0, AVERAGE_MEAN, AVERAGE_MIN, AVERAGE_MAX };
enum registration { REGISTER_NOTHING, REGISTER_BUFFERS, REGISTER_WINDOWS };

/* What follows each iteration. */
enum blocking { BLOCK_NEVER, BLOCK_TIMED_BARRIER, BLOCK_WAIT, BLOCK_UNTIMED_BARRIER };

/* Of expert routing. Each list of names ends with NULL. */
enum routing { ROUTING_UNIFORM, ROUTING_SKEWED, ROUTING_GROUPED, ROUTING_ALL };
enum mode { MODE_LATENCY, MODE_THROUGHPUT };
enum format { FORMAT_FP8, FORMAT_BF16 };
extern const char *const routing_names[], *const mode_names[], *const format_names[];

/* Numbers are all long, so that one table can describe them. */
struct options {
    long processes, threads, gpus; /* threads per process, GPUs per thread */
    long memory;
    long parallel_init;

    long min_bytes, max_bytes, step_bytes, step_factor;
    long type, op, root;
    long unalign;

    long iterations, aggregated, warmups, cycles, checks;
    long replays; /* of a graph that holds all iterations; 0 for no graph */
    long blocking, null_stream, registration, cta_policy;
    long timeout;

    long experts, topk, hidden, tokens, routing, mode, format;

    long average, cpu_time, timestamps;
    long percentiles, matrix;
    long required_megabytes; /* per second; 0 for no requirement */
    long compares;           /* whether there is `against`, for those who cannot read that */
    const char *against;
    const char *json_path, *html_path;
    const char *rendezvous;
};

struct collective;
struct options options_parse(const struct collective *collective, int argc, char **argv);

/* A flag in whose value they differ, or NULL. Paths and addresses may differ. */
const char *options_difference(const struct options *a, const struct options *b);

/* Ends the program, before anything has run, over something that the user asked for. */
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
