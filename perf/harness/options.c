#include "perf/harness/options.h"

#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "perf/harness/bench.h"

enum kind {
    NUMBER,
    BYTES,
    TYPE,
    OPERATION,
    MEMORY,
    RATE,    /* given in GB/s, and kept in MB/s */
    SWITCH,  /* takes no value */
    WORD,    /* one of a list of names */
    TEXT,    /* the kinds before this one are kept as a long */
    LACKING, /* a flag of nccl-tests that we accept only at its default value, `min` */
    HELP,
};

/* Flags without a letter. */
enum {
    FLAG_RANKS = 256,
    FLAG_MEMORY,
    FLAG_RENDEZVOUS,
    FLAG_AGAINST,
    FLAG_REQUIRE,

    /* Expert routing lacks these. */
    FLAG_PERCENTILES,
    FLAG_HTML,
    FLAG_MATRIX,

    /* Only expert routing has these. */
    FLAG_EXPERTS,
    FLAG_TOPK,
    FLAG_HIDDEN,
    FLAG_TOKENS,
    FLAG_ROUTING,
    FLAG_MODE,
    FLAG_FORMAT,
};

/* Those of the lettered flags that it has too. */
static const char routing_letters[] = "tnwcGTaJh";

const char *const routing_names[] = {"uniform", "skewed", "grouped", "all", NULL};
const char *const mode_names[] = {"latency", "throughput", NULL};
const char *const format_names[] = {"fp8", "bf16", NULL};

struct flag {
    int letter;
    const char *name;
    enum kind kind;
    size_t offset;
    long min, max;
    const char *argument;
    const char *help;
};

#define AT(field) offsetof(struct options, field)
#define MAX_BYTES (1L << 40)

static const struct flag flags[] = {
    {FLAG_RANKS, "ranks", NUMBER, AT(processes), 1, MAX_OWN_RANKS, "N", "local processes to start"},
    {FLAG_MEMORY, "memory", MEMORY, AT(memory), 0, 0, "gpu|host", "GPUs if there are any"},
    {FLAG_RENDEZVOUS, "rendezvous", TEXT, AT(rendezvous), 0, 0, "HOST:PORT",
     "where a launcher's ranks meet rank 0"},
    {FLAG_EXPERTS, "experts", NUMBER, AT(experts), 1, 2048, "N", "of all ranks together (256)"},
    {FLAG_TOPK, "topk", NUMBER, AT(topk), 1, 32, "N", "experts per token (8)"},
    {FLAG_HIDDEN, "hidden", NUMBER, AT(hidden), 8, 1 << 16, "N", "elements per token (7168)"},
    {FLAG_TOKENS, "tokens", NUMBER, AT(tokens), 1, 1 << 16, "N", "tokens per rank (128)"},
    {FLAG_ROUTING, "routing", WORD, AT(routing), 0, 0, "NAME",
     "uniform, skewed, grouped or all (all)"},
    {FLAG_MODE, "mode", WORD, AT(mode), 0, 0, "NAME", "latency or throughput (latency)"},
    {FLAG_FORMAT, "format", WORD, AT(format), 0, 0, "NAME", "fp8 or bf16 (fp8)"},
    {'t', "nthreads", NUMBER, AT(threads), 1, MAX_OWN_RANKS, "N", "threads per process (1)"},
    {'g', "ngpus", NUMBER, AT(gpus), 1, MAX_OWN_RANKS, "N", "GPUs per thread (1)"},
    {'p', "parallel_init", NUMBER, AT(parallel_init), 0, 1, "0|1", "threads join separately (0)"},
    {'b', "minbytes", BYTES, AT(min_bytes), 0, MAX_BYTES, "SIZE", "first size, as in 8, 4K, 1G"},
    {'e', "maxbytes", BYTES, AT(max_bytes), 0, MAX_BYTES, "SIZE", "last size"},
    {'i', "stepbytes", BYTES, AT(step_bytes), 1, MAX_BYTES, "SIZE", "added to each size (1M)"},
    {'f', "stepfactor", NUMBER, AT(step_factor), 1, 1 << 20, "N", "multiplies each size instead"},
    {'d', "datatype", TYPE, AT(type), 0, 0, "TYPE|all", "element type (float)"},
    {'o', "op", OPERATION, AT(op), 0, 0, "OP|all", "reduction (sum)"},
    {'r', "root", NUMBER, AT(root), -1, MAX_RANKS, "N", "root, or -1 for each in turn (0)"},
    {'u', "unalign", NUMBER, AT(unalign), 0, 1 << 20, "N", "shift buffers by N elements (0)"},
    {'n', "iters", NUMBER, AT(iterations), 1, INT_MAX, "N", "timed iterations (20)"},
    {'m', "agg_iters", NUMBER, AT(aggregated), 1, INT_MAX, "N", "grouped calls in each (1)"},
    {'w', "warmup_iters", NUMBER, AT(warmups), 0, INT_MAX, "N", "untimed iterations first (1)"},
    {'c', "check", NUMBER, AT(checks), 0, INT_MAX, "N", "checked calls afterwards (1)"},
    {'N', "run_cycles", NUMBER, AT(cycles), 0, INT_MAX, "N", "sweeps; 0 is without end (1)"},
    {'G', "cudagraph", NUMBER, AT(replays), 0, INT_MAX, "N",
     "replay a graph N times (0: no graph)"},
    {'z', "blocking", NUMBER, AT(blocking), 0, 3, "0-3",
     "2 waits each iteration; 1 adds a barrier, 3 an untimed one"},
    {'y', "stream_null", NUMBER, AT(null_stream), 0, 1, "0|1", "use the NULL stream (0)"},
    {'R', "local_register", NUMBER, AT(registration), 0, 2, "0-2", "register 1 buffers, 2 windows"},
    {'x', "cta_policy", NUMBER, AT(cta_policy), 0, 2, "0-2", "the communicator's CTAPolicy"},
    {'T', "timeout", NUMBER, AT(timeout), 0, INT_MAX, "SECONDS", "fail after so long in one step"},
    {'a', "average", NUMBER, AT(average), 0, 3, "0-3",
     "time of 0 rank 0, 1 mean, 2 min, 3 max (1)"},
    {'C', "report_cputime", NUMBER, AT(cpu_time), 0, 1, "0|1", "show the time to enqueue (0)"},
    {'S', "report_timestamps", NUMBER, AT(timestamps), 0, 1, "0|1", "show when rows ended (0)"},
    {'J', "output_file", TEXT, AT(json_path), 0, 0, "FILE", "also write the results as JSON"},
    {FLAG_HTML, "html", TEXT, AT(html_path), 0, 0, "FILE", "also write a page with charts"},
    {FLAG_PERCENTILES, "percentiles", SWITCH, AT(percentiles), 0, 0, "",
     "also time iterations singly: p50, p90, p99"},
    {FLAG_MATRIX, "matrix", SWITCH, AT(matrix), 0, 0, "",
     "also time each pair, and name what is slow"},
    {FLAG_AGAINST, "against", TEXT, AT(against), 0, 0, "LIBNCCL",
     "run that library too, and show the ratio"},
    {FLAG_REQUIRE, "require_busbw", RATE, AT(required_megabytes), 0, 0, "GB/S",
     "exit with 3 if the mean busbw is lower"},
    {'h', "help", HELP, 0, 0, 0, "", "show this"},
    {'D', "device_implementation", LACKING, 0, 0, 0, NULL, "the device API"},
    {'V', "device_cta_count", LACKING, 0, 16, 0, NULL, "the device API"},
    {'I', "per_iter_timing", LACKING, 0, 0, 0, NULL, "timing each iteration"},
    {'K', "per_iter_skip", LACKING, 0, 0, 0, NULL, "timing each iteration"},
    {'M', "memory_report", LACKING, 0, 0, 0, NULL, "reporting memory use"},
};

enum { FLAG_COUNT = sizeof flags / sizeof *flags };

static const char *program_name;
static bool program_routes, program_has_matrix;

static bool program_has(const struct flag *flag)
{
    if (flag->letter == FLAG_MATRIX)
        return program_has_matrix;
    if (flag->letter >= FLAG_EXPERTS)
        return program_routes;
    if (flag->letter >= FLAG_RANKS)
        return !program_routes || flag->letter < FLAG_PERCENTILES;
    return !program_routes || strchr(routing_letters, flag->letter);
}

void refuse(const char *format, ...)
{
    char text[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* In one piece, as many ranks may be saying it. */
    fprintf(stderr, "%s: %s\n", program_name, text);
    exit(2);
}

/* As in "-t, --nthreads". Valid until the next call. */
static const char *spelling(const struct flag *flag)
{
    static char text[64];
    if (flag->letter < FLAG_RANKS)
        snprintf(text, sizeof text, "-%c, --%s", flag->letter, flag->name);
    else
        snprintf(text, sizeof text, "--%s", flag->name);
    return text;
}

static const char *choice(enum kind kind, int index)
{
    if (kind == TYPE)
        return index < ncclNumTypes ? element_types[index].name : NULL;
    return index < OP_COUNT ? op_names[index] : NULL;
}

/* Valid until the next call. */
static const char *choices(enum kind kind)
{
    static char text[160];
    size_t used = 0;
    for (int i = 0; choice(kind, i) && used < sizeof text; i++)
        used += snprintf(text + used, sizeof text - used, " %s", choice(kind, i));
    return text;
}

static _Noreturn void show_help(void)
{
    printf("Usage: %s [OPTION]...\n"
           "%s on all GPUs, or in host memory if there are none. Defaults are in brackets.\n"
           "Under srun, mpirun or torchrun, all the launcher's processes form one run.\n\n",
           program_name,
           program_routes ? "Times expert dispatch and combine, and checks every value. With no "
                            "options it\nruns"
                          : "Times a collective and checks every value of its result. With no "
                            "options it sweeps\nsizes");
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++)
        if (flag->kind != LACKING && program_has(flag))
            printf("  %-23s %-9s %s\n", spelling(flag), flag->argument, flag->help);
    printf("\n");
    if (!program_routes) {
        printf("TYPE:%s\n", choices(TYPE));
        printf("OP:%s\n", choices(OPERATION));
    }
    printf("Exit status: 0 if all is right, 1 on a wrong value or a failure, 2 on bad options,\n"
           "3 if it is slower than --require_busbw.\n");
    exit(0);
}

static long parse_number(const struct flag *flag, const char *text)
{
    char *end;
    long value = strtol(text, &end, 0);
    if (end == text || *end || value < flag->min || value > flag->max)
        refuse("%s takes a whole number from %ld to %ld, not '%s'", spelling(flag), flag->min,
               flag->max, text);
    return value;
}

static long parse_bytes(const struct flag *flag, const char *text)
{
    static const char *const units[][3] = {
        {"", "B", ""}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    char *unit;
    double number = strtod(text, &unit);

    for (int power = 0; power < 4 && unit != text; power++) {
        double bytes = number * (double)(1L << 10 * power);
        for (int form = 0; form < 3; form++)
            if (!strcasecmp(unit, units[power][form]) && bytes >= (double)flag->min &&
                bytes <= (double)flag->max)
                return (long)bytes;
    }
    refuse("%s takes a size from %ld to %ldG, such as 512, 4K or 1.5M, not '%s'", spelling(flag),
           flag->min, flag->max >> 30, text);
}

static long parse_rate(const struct flag *flag, const char *text)
{
    char *end;
    double gigabytes = strtod(text, &end);
    if (*end || !(gigabytes >= 1e-3 && gigabytes <= 1e6))
        refuse("%s takes a number of GB/s from 0.001 to 1000000, not '%s'", spelling(flag), text);
    return lround(1e3 * gigabytes);
}

static long parse_choice(const struct flag *flag, const char *text)
{
    for (int i = 0; choice(flag->kind, i); i++)
        if (!strcmp(text, choice(flag->kind, i)))
            return i;
    if (strcmp(text, "all") != 0)
        refuse("%s takes one of%s all, not '%s'", spelling(flag), choices(flag->kind), text);
    return EVERY;
}

static long parse_word(const struct flag *flag, const char *text)
{
    const char *const *names = flag->letter == FLAG_ROUTING ? routing_names
                               : flag->letter == FLAG_MODE  ? mode_names
                                                            : format_names;
    for (int i = 0; names[i]; i++)
        if (!strcmp(text, names[i]))
            return i;
    refuse("%s takes %s, not '%s'", spelling(flag), flag->help, text);
}

static long parse_memory(const char *text, long so_far)
{
    if (!strcmp(text, "gpu"))
        return MEMORY_GPU;
    if (!strcmp(text, "host"))
        return MEMORY_HOST;
    /* In nccl-tests --memory is the long form of -M. */
    if (!strcmp(text, "1"))
        refuse("--memory 1: reporting memory use is not supported; leave the flag out");
    if (strcmp(text, "0") != 0)
        refuse("--memory takes gpu or host, not '%s'", text);
    return so_far;
}

static void require_default(const struct flag *flag, const char *text)
{
    char *end;
    if (strtol(text, &end, 0) != flag->min || end == text || *end)
        refuse("%s: %s is not supported; leave the flag out", spelling(flag), flag->help);
}

static void apply(const struct flag *flag, const char *text, struct options *options)
{
    void *field = (char *)options + flag->offset;
    long *value = field;

    switch (flag->kind) {
    case NUMBER: *value = parse_number(flag, text); break;
    case BYTES: *value = parse_bytes(flag, text); break;
    case RATE: *value = parse_rate(flag, text); break;
    case SWITCH: *value = true; break;
    case TYPE:
    case OPERATION: *value = parse_choice(flag, text); break;
    case MEMORY: *value = parse_memory(text, *value); break;
    case WORD: *value = parse_word(flag, text); break;
    case TEXT: *(const char **)field = text; break;
    case LACKING: require_default(flag, text); break;
    case HELP: show_help();
    }
}

static const struct flag *flag_by_letter(int letter)
{
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++)
        if (flag->letter == letter)
            return flag;
    return NULL;
}

const char *options_difference(const struct options *a, const struct options *b)
{
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++)
        if (flag->kind < TEXT && memcmp((const char *)a + flag->offset,
                                        (const char *)b + flag->offset, sizeof(long)) != 0)
            return spelling(flag);
    return a->compares != b->compares ? "--against" : NULL;
}

/* What is UNSET here has a default that depends on the machine or on other options. */
static const struct options defaults = {
    .processes = UNSET,
    .threads = UNSET,
    .gpus = UNSET,
    .memory = UNSET,
    .min_bytes = UNSET,
    .max_bytes = UNSET,
    .step_bytes = UNSET,
    .step_factor = UNSET,
    .type = ncclFloat32,
    .op = UNSET,
    .iterations = UNSET,
    .aggregated = 1,
    .warmups = 1,
    .cycles = 1,
    .checks = 1,
    .cta_policy = UNSET,
    .experts = 256,
    .topk = 8,
    .hidden = 7168,
    .tokens = UNSET,
    .routing = ROUTING_ALL,
    .average = AVERAGE_MEAN,
};

struct options options_parse(const struct collective *collective, int argc, char **argv)
{
    struct options options = defaults;
    /* These abbreviations worked before other names began alike. */
    enum { KEPT = 3 };
    struct option names[KEPT + FLAG_COUNT + 1] = {
        {"h", false, NULL, 'h'}, {"ma", true, NULL, 'e'}, {"ag", true, NULL, 'm'}};
    char letters[2 * FLAG_COUNT + 2] = ":", *next = letters + 1;
    int letter;

    program_name = collective->name;
    program_routes = collective->routes != NULL;
    program_has_matrix = collective->has_matrix;
    for (int i = 0, named = program_routes ? 0 : KEPT; i < FLAG_COUNT; i++) {
        if (!program_has(&flags[i]))
            continue;
        bool takes_value = flags[i].kind != HELP && flags[i].kind != SWITCH;
        names[named++] = (struct option){flags[i].name, takes_value, NULL, flags[i].letter};
        if (flags[i].letter < FLAG_RANKS)
            next += sprintf(next, "%c%s", flags[i].letter, takes_value ? ":" : "");
    }
    while ((letter = getopt_long(argc, argv, letters, names, NULL)) != -1) {
        const struct flag *flag = flag_by_letter(letter);
        if (flag)
            apply(flag, optarg, &options);
        else if (letter == ':')
            refuse("%s needs a value", argv[optind - 1]);
        else if (optopt >= FLAG_RANKS)
            refuse("%s takes no value", spelling(flag_by_letter(optopt)));
        else if (optopt)
            refuse("unknown option '-%c'; see --help", optopt);
        else
            refuse("unknown or ambiguous option '%s'; see --help", argv[optind - 1]);
    }
    if (optind < argc)
        refuse("unexpected argument '%s'; see --help", argv[optind]);
    options.compares = options.against != NULL;
    return options;
}
