#include "tests/gpusim/launcher/report.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

bool report_leaks(const struct world *run)
{
    bool leaked = false;
    for (int p = 0; p < run->record_count; p++) {
        const struct process_record *process = &run->records[p];
        for (int f = 0; f < process->function_count; f++) {
            const struct function_record *function = &process->functions[f];
            if (function->live_objects == 0)
                continue;
            leaked = true;
            fprintf(stderr, "gpusim: leak: %s (process %d) kept %" PRIu64 " from %s",
                    process->command, process->pid, function->live_objects, function->name);
            if (function->live_bytes > 0)
                fprintf(stderr, " (%" PRIu64 " bytes)", function->live_bytes);
            fputc('\n', stderr);
        }
    }
    return leaked;
}

static json_t *describe_calls(const struct process_record *process, bool runtime)
{
    json_t *calls = json_object();
    for (int f = 0; f < process->function_count; f++) {
        const struct function_record *function = &process->functions[f];
        if ((strstr(function->name, "cuda") != NULL) == runtime)
            json_object_set_new(calls, function->name, json_integer((json_int_t)function->calls));
    }
    return calls;
}

static json_t *describe_process(const struct process_record *process, int gpus)
{
    json_t *peaks = json_array();
    for (int gpu = 0; gpu < gpus; gpu++)
        json_array_append_new(peaks, json_integer((json_int_t)process->peak_bytes[gpu]));
    /* A name that is not UTF-8 becomes null. */
    return json_pack("{s:i, s:o?, s:o, s:o, s:o, s:I, s:I, s:I}", "pid", process->pid, "command",
                     json_string(process->command), "driver_calls", describe_calls(process, false),
                     "runtime_calls", describe_calls(process, true), "peak_device_bytes", peaks,
                     "nic_bytes_out", (json_int_t)process->nic_bytes_out, "nic_bytes_in",
                     (json_int_t)process->nic_bytes_in, "host_copies",
                     (json_int_t)process->host_copies);
}

bool report_processes(const struct world *run, FILE *file)
{
    for (int p = 0; p < run->record_count; p++) {
        json_t *line = describe_process(&run->records[p], run->model.hosts * run->model.gpus);
        int status = json_dumpf(line, file, JSON_COMPACT);
        json_decref(line);
        if (status != 0 || fputc('\n', file) == EOF)
            return false;
    }
    return true;
}
