#include "tests/gpusim/launcher/options.h"

#include "tests/gpusim/machine/fault.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum option_id {
    MACHINE,
    HOSTS,
    GPUS_PER_HOST,
    CLIQUES,
    NO_IMEX,
    NO_GPUDIRECT,
    NO_DMABUF,
    WRITE_ORDERING,
    NO_MULTICAST,
    NO_VMM_EXPORT,
    NO_LEGACY_IPC,
    BROKEN_PEERS,
    UNREADY_FABRIC,
    CAPABILITY,
    MULTIPROCESSORS,
    RACES,
    HOSTILE,
    SEED,
    LATE_START,
    DIRTY_MEMORY,
    LEAKS,
    DEADLOCK_AFTER,
    FAIL,
    REPLACE_PTX,
    STATS,
    PROCESS_STATS,
    PLAIN_MULTICAST,
    RETURN_ERRORS,
    NO_OPTIONAL_WAITS,
    REUSE_STREAM_HANDLES,
    HELP,
    OPTION_COUNT
};

static const struct {
    const char *name, *value, *help; /* a value in brackets is optional */
} table[OPTION_COUNT] = {
    [MACHINE] = {"machine", "M", "the machine to simulate, from the list below"},
    [HOSTS] = {"hosts", "N", "simulate N hosts; GPUSIM_HOST puts a process on one"},
    [GPUS_PER_HOST] = {"gpus-per-host", "N", "give each host N GPUs"},
    [CLIQUES] = {"cliques", "N", "split the NVLink between hosts into N cliques"},
    [NO_IMEX] = {"no-imex", NULL, "let no fabric handle be imported"},
    [NO_GPUDIRECT] = {"no-gpudirect", NULL, "let no NIC reach GPU memory"},
    [NO_DMABUF] = {"no-dmabuf", NULL, "let NICs register GPU memory by address only"},
    [WRITE_ORDERING] = {"write-ordering", "WHO", "who sees a NIC's writes: none, owner or all"},
    [NO_MULTICAST] = {"no-multicast", NULL, "take multicast away"},
    [NO_VMM_EXPORT] = {"no-vmm-export", NULL, "let no memory handle be shared"},
    [NO_LEGACY_IPC] = {"no-legacy-ipc", NULL, "take the cuIpc functions away"},
    [BROKEN_PEERS] = {"broken-peers", "[=I,J...]", "drop peers' writes to these GPUs, or to all"},
    [UNREADY_FABRIC] = {"unready-fabric", "I",
                        "have NVML say that GPU I is yet to join its fabric"},
    [CAPABILITY] = {"compute-capability", "8.0", "report older GPUs, which have no multicast"},
    [MULTIPROCESSORS] = {"multiprocessors", "N", "give each GPU N multiprocessors"},
    [RACES] = {"races", NULL, "fail on a data race"},
    [HOSTILE] = {"hostile", NULL, "stall blocks; delay, reorder and tear stores"},
    [SEED] = {"seed", "N", "repeat the choices of an earlier --hostile run"},
    [LATE_START] = {"late-start", NULL, "start no work until the host waits or asks for it"},
    [DIRTY_MEMORY] = {"dirty-memory", NULL, "fill new memory with 0xa5 instead of zeros"},
    [LEAKS] = {"leaks", "report|fail", "list what each process did not release"},
    [DEADLOCK_AFTER] = {"deadlock-after", "SECONDS", "stop a wait without progress (30; 0: never)"},
    [FAIL] = {"fail", "RULE", "FUNCTION[:call=N[+]][:gpu=I,J...][:error=CODE]"},
    [REPLACE_PTX] = {"replace-ptx", "FILE", "run FILE in place of PTX with the same kernels"},
    [STATS] = {"stats", "FILE", "write one line of JSON for each kernel launch"},
    [PROCESS_STATS] = {"process-stats", "FILE", "write one line of JSON for each process"},
    [PLAIN_MULTICAST] = {"plain-multicast", NULL, "allow ordinary accesses to multicast addresses"},
    [RETURN_ERRORS] = {"return-errors", NULL, "answer an illegal call with its error code"},
    [NO_OPTIONAL_WAITS] = {"no-optional-waits", NULL, "allocate, map and load beside running work"},
    [REUSE_STREAM_HANDLES] = {"reuse-stream-handles", NULL,
                              "give a new stream a destroyed one's handle"},
    [HELP] = {"help", NULL, "print this text"},
};

void usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("gpusim: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

static int argument_kind(enum option_id id)
{
    const char *value = table[id].value;
    return !value ? no_argument : *value == '[' ? optional_argument : required_argument;
}

static _Noreturn void print_help(void)
{
    puts(
        "Usage: run --machine M [OPTION]... -- COMMAND [ARGUMENT]...\n"
        "Runs COMMAND and its children on simulated GPUs. Exits with COMMAND's status, or with 70\n"
        "if the simulator stopped any process. Times measured under it are not GPU performance.\n");
    for (int id = 0; id < OPTION_COUNT; id++) {
        int width =
            printf("  --%s%s%s", table[id].name, argument_kind(id) == required_argument ? " " : "",
                   table[id].value ? table[id].value : "");
        printf("%*s %s\n", 29 - width, "", table[id].help);
    }
    puts("\nMachines:");
    for (size_t i = 0; i < model_count; i++)
        printf("  %-27s %s\n", models[i].name, models[i].summary);
    exit(0);
}

static uint64_t parse_integer(enum option_id id, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number < least || number > most)
        usage_error("--%s takes a whole number from %llu to %llu, not '%s'", table[id].name,
                    (unsigned long long)least, (unsigned long long)most, text);
    return number;
}

static double parse_seconds(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0))
        usage_error("--deadlock-after takes a number of seconds, not '%s'", text);
    return seconds;
}

static enum leak_policy parse_leaks(const char *text)
{
    if (strcmp(text, "report") == 0)
        return LEAKS_REPORT;
    if (strcmp(text, "fail") == 0)
        return LEAKS_FAIL;
    usage_error("--leaks takes 'report' or 'fail', not '%s'", text);
}

static void add_fault(struct options *options, const char *rule)
{
    struct fault fault;
    const char *problem = fault_parse(rule, &fault);
    if (problem)
        usage_error("--fail %s: %s", rule, problem);
    char *earlier = options->faults;
    if (asprintf(&options->faults, "%s %s", earlier ? earlier : "", rule) < 0)
        usage_error("out of memory");
    free(earlier);
}

static enum write_ordering parse_ordering(const char *text)
{
    if (strcmp(text, "none") == 0)
        return ORDERING_NONE;
    if (strcmp(text, "owner") == 0)
        return ORDERING_OWNER;
    if (strcmp(text, "all") == 0)
        return ORDERING_ALL;
    usage_error("--write-ordering takes 'none', 'owner' or 'all', not '%s'", text);
}

static void choose_hosts(const char *const given[OPTION_COUNT], struct model *model)
{
    enum { MOST_PER_HOST = 8 };
    int largest_clique = model->hosts * model->gpus;
    if (given[GPUS_PER_HOST])
        model->gpus = (int)parse_integer(GPUS_PER_HOST, given[GPUS_PER_HOST], 1, MOST_PER_HOST);
    if (given[HOSTS])
        model->hosts = (int)parse_integer(HOSTS, given[HOSTS], 1, GPUSIM_MAX_GPUS / model->gpus);
    if (!model->cliques && (given[CLIQUES] || given[NO_IMEX]))
        usage_error("--cliques and --no-imex need a machine with NVLink between its hosts");
    if (!model->cliques)
        return;
    int most_hosts = largest_clique / model->gpus;
    model->cliques = (model->hosts + most_hosts - 1) / most_hosts;
    if (given[CLIQUES])
        model->cliques = (int)parse_integer(CLIQUES, given[CLIQUES], model->cliques, model->hosts);
    model->imex = !given[NO_IMEX];
}

static void choose_gpudirect(const char *const given[OPTION_COUNT], struct model *model)
{
    model->gpudirect &= !given[NO_GPUDIRECT];
    model->dmabuf &= model->gpudirect && !given[NO_DMABUF];
    if (given[WRITE_ORDERING])
        model->write_ordering = parse_ordering(given[WRITE_ORDERING]);
}

static void break_peers(const char *list, struct model *model)
{
    int count = model->hosts * model->gpus;
    for (int gpu = 0; gpu < count; gpu++)
        model->deaf[gpu] = !*list;
    char *copy = strdup(list), *rest = copy;
    for (char *word; *list && (word = strsep(&rest, ","));)
        model->deaf[parse_integer(BROKEN_PEERS, word, 0, count - 1)] = true;
    free(copy);
}

static void choose_sharing(const char *const given[OPTION_COUNT], struct model *model)
{
    if (given[NO_MULTICAST] || given[CAPABILITY])
        model->multicast_groups = 0;
    model->no_vmm_export |= given[NO_VMM_EXPORT] != NULL;
    model->no_legacy_ipc |= given[NO_LEGACY_IPC] != NULL;
    if (given[BROKEN_PEERS])
        break_peers(given[BROKEN_PEERS], model);
    if (given[UNREADY_FABRIC])
        model->joining[parse_integer(UNREADY_FABRIC, given[UNREADY_FABRIC], 0,
                                     model->hosts * model->gpus - 1)] = true;
}

static struct model choose_model(const char *const given[OPTION_COUNT])
{
    if (!given[MACHINE])
        usage_error("name a machine, as in --machine %s; --help lists them", models[0].name);
    const struct model *named = model_named(given[MACHINE]);
    if (!named)
        usage_error("there is no machine '%s'; --help lists them", given[MACHINE]);

    struct model model = *named;
    if (given[CAPABILITY]) {
        if (strcmp(given[CAPABILITY], "8.0") != 0)
            usage_error("--compute-capability takes 8.0, not '%s'", given[CAPABILITY]);
        model.capability = 80;
        model.shared_bytes_per_multiprocessor = 164 << 10;
        model.cliques = 0;
        model.c2c = false;
        model.write_ordering = ORDERING_NONE;
    }
    choose_hosts(given, &model);
    choose_gpudirect(given, &model);
    choose_sharing(given, &model);
    if (given[MULTIPROCESSORS])
        model.multiprocessors =
            (int)parse_integer(MULTIPROCESSORS, given[MULTIPROCESSORS], 1, 1024);
    return model;
}

static void choose_settings(const char *const given[OPTION_COUNT], struct settings *settings)
{
    settings->engine = (struct gpusim_options){
        .races = given[RACES],
        .stats = given[STATS],
        .hostile = given[HOSTILE],
        .plain_multicast = given[PLAIN_MULTICAST],
    };
    uint32_t seed = 0;
    if (given[HOSTILE] && getrandom(&seed, sizeof seed, 0) < 0)
        usage_error("cannot draw a seed: %s. Give one with --seed.", strerror(errno));
    settings->engine.seed = given[SEED] ? parse_integer(SEED, given[SEED], 0, UINT64_MAX) : seed;
    settings->return_errors = given[RETURN_ERRORS];
    settings->no_optional_waits = given[NO_OPTIONAL_WAITS];
    settings->reuse_stream_handles = given[REUSE_STREAM_HANDLES];
    settings->late_start = given[LATE_START];
    settings->dirty_memory = given[DIRTY_MEMORY];
    settings->deadlock_seconds = given[DEADLOCK_AFTER] ? parse_seconds(given[DEADLOCK_AFTER]) : 30;
    if (given[REPLACE_PTX] && !realpath(given[REPLACE_PTX], settings->ptx_path))
        usage_error("--replace-ptx %s: %s", given[REPLACE_PTX], strerror(errno));
}

void options_parse(int argc, char **argv, struct options *options)
{
    struct option long_options[OPTION_COUNT + 1] = {0};
    for (int id = 0; id < OPTION_COUNT; id++)
        long_options[id] = (struct option){table[id].name, argument_kind(id), NULL, id};

    *options = (struct options){0};
    const char *given[OPTION_COUNT] = {0};
    for (int id; (id = getopt_long(argc, argv, "+:h", long_options, NULL)) != -1;) {
        if (id == HELP || id == 'h')
            print_help();
        if (id == ':')
            usage_error("%s needs a value; see --help", argv[optind - 1]);
        if (id >= OPTION_COUNT)
            usage_error("there is no option %s; see --help", argv[optind - 1]);
        given[id] = optarg ? optarg : "";
        if (id == FAIL)
            add_fault(options, given[id]);
    }

    options->model = choose_model(given);
    choose_settings(given, &options->settings);
    options->stats_path = given[STATS];
    options->process_stats_path = given[PROCESS_STATS];
    options->leaks = given[LEAKS] ? parse_leaks(given[LEAKS]) : LEAKS_IGNORE;
    options->command = argv + optind;
    if (optind == argc)
        usage_error("give a command after --, as in: run --machine %s -- ./program",
                    options->model.name);
}
