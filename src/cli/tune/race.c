#include "src/cli/tune/race.h"

#include "src/cli/home.h"
#include "src/comm/agreement.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SMALLEST = 1 << 10, LARGEST = 32 << 20, LARGEST_SIMULATED = 4 << 10 };
enum { MOST_WORDS = 32, FLAG_BYTES = 256 };

/* One run of a benchmark. */
struct heat {
    const struct operation *operation;
    const char *algorithm;
    char flags[FLAG_BYTES];
    const char *log; /* where each call's algorithm is to be written, or NULL */
};

/* A file that children can open by name, and that goes with this process. */
struct scratch {
    FILE *stream;
    char path[64];
};

static enum exit_status scratch_open(struct scratch *scratch)
{
    int file = memfd_create("tune", MFD_CLOEXEC);
    scratch->stream = file < 0 ? NULL : fdopen(file, "r");
    snprintf(scratch->path, sizeof scratch->path, "/proc/%d/fd/%d", getpid(), file);
    return scratch->stream ? EXIT_DONE : complain(EXIT_FAILED, "cannot make a scratch file: %m.");
}

static _Noreturn void become(char *benchmark, const struct track *track, const struct heat *heat,
                             const char *results)
{
    char line[2 * FLAG_BYTES], *rest = line, *words[MOST_WORDS + 1] = {benchmark};
    snprintf(line, sizeof line, "--memory %s --ranks %u -d bfloat16 -a 3 -T 600 -J %s %s",
             track->audience.on_gpu ? "gpu" : "host", track->audience.ranks, results, heat->flags);
    for (int i = 1; i < MOST_WORDS && rest; i++)
        words[i] = strsep(&rest, " ");
    setenv(setting_name(algorithm_setting(heat->operation->collective)), heat->algorithm, true);
    if (heat->log) {
        setenv("NCCL_DEBUG", "INFO", true);
        setenv("NCCL_DEBUG_SUBSYS", "TUNING", true);
        setenv("NCCL_DEBUG_FILE", heat->log, true);
    }
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (freopen("/dev/null", "w", stdout))
        execv(benchmark, words);
    _exit((int)complain(EXIT_FAILED, "cannot run %s: %m.", benchmark));
}

/* Gives the benchmark's JSON, or NULL after a complaint. */
static json_t *run_heat(const struct track *track, const struct heat *heat)
{
    char benchmark[PATH_MAX];
    struct scratch results;
    if (find_benchmark(heat->operation->name, benchmark) != EXIT_DONE ||
        scratch_open(&results) != EXIT_DONE)
        return NULL;
    int status = -1;
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, no status would be kept */
    pid_t child = fork();
    if (child == 0)
        become(benchmark, track, heat, results.path);
    if (child > 0)
        waitpid(child, &status, 0);
    json_t *report = status == 0 ? json_loadf(results.stream, 0, NULL) : NULL;
    fclose(results.stream);
    if (!report)
        complain(EXIT_FAILED, "%s_bench failed on %u ranks, so no file is written.",
                 heat->operation->name, track->audience.ranks);
    return report;
}

static bool log_has(FILE *log, const char *text)
{
    if (fseek(log, 0, SEEK_SET) != 0)
        return false;
    for (char line[1024]; fgets(line, sizeof line, log);)
        if (strstr(line, text))
            return true;
    return false;
}

/* Only a call shows whether the switch had a group to give. As a range, multicast is no error
 * where the settings forbid it. */
enum exit_status track_inspect(struct track *track)
{
    struct scratch log;
    if (scratch_open(&log) != EXIT_DONE)
        return EXIT_FAILED;
    json_t *report =
        run_heat(track, &(struct heat){&operations[COLLECTIVE_ALLREDUCE], "multicast to 1K",
                                       "-b 1K -e 1K -n 1 -w 0", log.path});
    track->multicast = log_has(log.stream, "runs multicast");
    bool one_domain = track->multicast || log_has(log.stream, "shot");
    fclose(log.stream);
    if (!report)
        return EXIT_FAILED;

    const json_t *config = json_object_get(report, "config");
    const char *device = json_string_value(
        json_object_get(json_array_get(json_object_get(config, "devices"), 0), "device_info"));
    snprintf(track->device, sizeof track->device, "%s", device ? device : "");
    track->simulated = json_is_true(json_object_get(config, "simulated"));
    if (!track->largest)
        track->largest = track->simulated ? LARGEST_SIMULATED : LARGEST;
    json_decref(report);
    return one_domain ? EXIT_DONE
                      : complain(EXIT_FAILED,
                                 "these %u ranks reach each other through the network, where "
                                 "there is nothing to tune. See `tutti info`.",
                                 track->audience.ranks);
}

/* A graph keeps the CPU's pace out of a GPU's short calls. */
static const char *repeats_on(const struct track *track)
{
    return track->simulated         ? "-n 1 -w 0 -G 1"
           : track->audience.on_gpu ? "-n 20 -w 5 -G 5 -N 3"
                                    : "-n 10 -w 2 -N 3";
}

/* Noise only ever adds time, so the fastest sweep counts. Not every collective is defined in
 * place. */
static void read_times(const json_t *report, uint32_t sizes, double *microseconds)
{
    const json_t *rows = json_object_get(report, "results");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *result = json_object_get(json_array_get(rows, i), "out_of_place");
        double time = json_number_value(json_object_get(result, "time"));
        microseconds[i % sizes] = i < sizes ? time : fmin(time, microseconds[i % sizes]);
    }
}

enum exit_status race(const struct track *track, const struct operation *operation,
                      struct timings *timings)
{
    *timings = (struct timings){.smallest = SMALLEST};
    if (timings->smallest < (uint64_t)track->audience.ranks * VECTOR_BYTES)
        timings->smallest *= 2; /* or the benchmark would round a block down to nothing */
    timings->sizes = 1 + __builtin_ctzll(track->largest / timings->smallest);

    struct heat heat = {.operation = operation};
    snprintf(heat.flags, sizeof heat.flags, "-b %" PRIu64 " -e %" PRIu64 " -f 2 %s",
             timings->smallest, track->largest, repeats_on(track));
    enum setting setting = algorithm_setting(operation->collective);
    for (uint32_t word = 1; (heat.algorithm = setting_word(setting, word)); word++) {
        if (!track->multicast && !strcmp(heat.algorithm, algorithm_name(REDUCE_MULTICAST)))
            continue;
        json_t *report = run_heat(track, &heat);
        if (!report)
            return EXIT_FAILED;
        read_times(report, timings->sizes, timings->microseconds[timings->runners]);
        timings->words[timings->runners++] = word;
        json_decref(report);
    }
    return EXIT_DONE;
}
