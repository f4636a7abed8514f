/* `tutti tune`. docs/tool.md describes it. */
#include "src/base/settings/ranges.h"
#include "src/cli/tune/race.h"
#include "src/cli/tune/request.h"
#include "src/comm/agreement.h"

#include <stdio.h>

#define MEANINGLESS "The GPUs are simulated, so these times and the settings mean nothing."

static const char help[] =
    "Usage: tutti tune [OPERATION...] [OPTION...]\n"
    "\n"
    "Times every algorithm at each size on this machine, and writes the fastest as a file of\n"
    "settings. Run it on an idle machine, with the settings of the job. A job obeys the file if\n"
    "NCCL_CONF_FILE names it.\n"
    "\n"
    "  --ranks N,...    Sizes of communicator, up to 6 of them (all GPUs; in host memory, up to "
    "8)\n"
    "  --largest SIZE   The largest buffer, a power of two. The model decides above it (32M)\n"
    "  --memory KIND    gpu or host (gpu)\n"
    "  --output FILE    Where to write (tutti.conf)\n"
    "  --force          Replace the file if it exists\n"
    "  --json           Print one JSON object instead of text\n"
    "\n"
    "OPERATION: allreduce reducescatter reduce alltoall allgather gather scatter broadcast. The\n"
    "default is all.\n";

struct findings {
    struct track track; /* the last */
    struct phrase settings[COLLECTIVE_COUNT];
    json_t *races;
};

static void print_timings(const struct track *track, const struct operation *operation,
                          const struct timings *timings)
{
    printf("%s on %s, in microseconds\n%10s", operation->name, audience_show(track->audience).text,
           "size");
    for (uint32_t runner = 0; runner < timings->runners; runner++)
        printf(" %13s",
               setting_word(algorithm_setting(operation->collective), timings->words[runner]));
    for (uint32_t size = 0; size < timings->sizes; size++) {
        printf("\n%10s", size_show(timings->smallest << size).text);
        for (uint32_t runner = 0; runner < timings->runners; runner++)
            printf(" %13.2f", timings->microseconds[runner][size]);
    }
    puts("\n");
    fflush(stdout);
}

static json_t *timings_as_json(const struct track *track, const struct operation *operation,
                               const struct timings *timings)
{
    json_t *sizes = json_array(), *times = json_object();
    for (uint32_t size = 0; size < timings->sizes; size++)
        json_array_append_new(sizes, json_integer((json_int_t)timings->smallest << size));
    for (uint32_t runner = 0; runner < timings->runners; runner++) {
        json_t *row = json_array();
        for (uint32_t size = 0; size < timings->sizes; size++)
            json_array_append_new(row, json_real(timings->microseconds[runner][size]));
        json_object_set_new(
            times, setting_word(algorithm_setting(operation->collective), timings->words[runner]),
            row);
    }
    return json_pack("{ss si so so}", "operation", operation->name, "ranks", track->audience.ranks,
                     "sizes", sizes, "measured_us", times);
}

static enum exit_status tune_one(const struct request *request, const struct operation *operation,
                                 struct findings *findings)
{
    const struct track *track = &findings->track;
    struct timings timings;
    if (race(track, operation, &timings) != EXIT_DONE)
        return EXIT_FAILED;
    if (!request->as_json)
        print_timings(track, operation, &timings);
    json_array_append_new(findings->races, timings_as_json(track, operation, &timings));

    const char *const *words = setting_table[algorithm_setting(operation->collective)].words;
    struct phrase *setting = &findings->settings[operation->collective];
    APPEND(setting, "%s%s: %s", *setting->text ? "; " : "", audience_show(track->audience).text,
           ranges_show(words, crossovers_find(&timings)).text);
    return EXIT_DONE;
}

static enum exit_status tune_all(const struct request *request, struct findings *findings)
{
    for (uint32_t i = 0; i < request->rank_count_count; i++) {
        findings->track =
            (struct track){{request->rank_counts[i], request->on_gpu}, .largest = request->largest};
        if (track_inspect(&findings->track) != EXIT_DONE)
            return EXIT_FAILED;
        if (i == 0 && findings->track.simulated)
            complain(EXIT_DONE, "warning: " MEANINGLESS);
        for (const struct operation *each = operations; each->collective != MESSAGE_SEND; each++)
            if (request->collectives >> each->collective & 1 &&
                tune_one(request, each, findings) != EXIT_DONE)
                return EXIT_FAILED;
    }
    return EXIT_DONE;
}

static void write_settings(FILE *stream, const struct findings *findings)
{
    const struct track *track = &findings->track;
    fprintf(stream, "# Measured by `tutti tune` " PACKAGE_VERSION " on %s, %s multicast.\n",
            track->audience.on_gpu ? track->device : "host memory",
            track->multicast ? "with" : "without");
    fputs(track->simulated ? "# " MEANINGLESS "\n"
                           : "# Give it to all ranks, on machines of this kind only.\n",
          stream);
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (*findings->settings[collective].text)
            fprintf(stream, "%s=%s\n", setting_name(algorithm_setting(collective)),
                    findings->settings[collective].text);
}

static enum exit_status save(const struct request *request, const struct findings *findings)
{
    FILE *file = fopen(request->path, request->may_overwrite ? "we" : "wxe");
    if (file)
        write_settings(file, findings);
    if (!file || fclose(file) != 0)
        return complain(EXIT_FAILED, "cannot write %s: %m. The settings are on standard output.",
                        request->path);
    if (!request->as_json)
        printf("\nThis is saved in %s. Give its full path in NCCL_CONF_FILE, or add its lines to "
               "~/.nccl.conf.\n",
               request->path);
    return EXIT_DONE;
}

static json_t *as_json(const struct findings *findings)
{
    json_t *settings = json_object();
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (*findings->settings[collective].text)
            json_object_set_new(settings, setting_name(algorithm_setting(collective)),
                                json_string(findings->settings[collective].text));
    return json_pack("{ss sb sO so}", "memory", findings->track.audience.on_gpu ? "gpu" : "host",
                     "simulated", findings->track.simulated, "timings", findings->races, "settings",
                     settings);
}

enum exit_status command_tune(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        if (asks_for_help(arguments[i]))
            return print_help(help);
    struct request request;
    enum exit_status status = request_parse(count, arguments, &request);
    if (status != EXIT_DONE)
        return status;

    struct findings findings = {.races = json_array()};
    status = tune_all(&request, &findings);
    if (status == EXIT_DONE) {
        if (request.as_json)
            print_json(as_json(&findings));
        else
            write_settings(stdout, &findings);
        fflush(stdout);
        status = save(&request, &findings);
    }
    json_decref(findings.races);
    return status;
}
