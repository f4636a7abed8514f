#include "perf/harness/json.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "perf/harness/clock.h"
#include "perf/harness/output.h"

enum {
    NCCL_TESTS_FORMAT = 3,
    TUTTI_FORMAT = 1, /* raise it when a key changes its meaning or goes */
};

struct json_output {
    struct output output;
    json_t *document;
};

/* JSON holds only UTF-8. In any other text, bytes beyond ASCII become question marks. */
static json_t *text_value(const char *text)
{
    json_t *value = json_string(text);
    char *copy = value ? NULL : strdup(text);

    if (copy) {
        for (char *c = copy; *c; c++)
            if (*c & 0x80)
                *c = '?';
        value = json_string(copy);
        free(copy);
    }
    return value;
}

static bool save(const struct json_output *json)
{
    int file = json->output.file;

    if (json->output.rewritable && (ftruncate(file, 0) || lseek(file, 0, SEEK_SET)))
        return false;
    char *text = json_dumps(json->document, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    bool saved = text && dprintf(file, "%s\n", text) > 0;
    free(text);
    return saved;
}

static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

/* The keys of a sweep give way to those of a layer. */
static void describe_layer(json_t *config, const struct options *options)
{
    static const char *const unused[] = {"minimum_bytes", "maximum_bytes", "step_factor",
                                         "step_bytes"};

    for (size_t i = 0; i < sizeof unused / sizeof *unused; i++)
        json_object_del(config, unused[i]);
    put(config, "experts", json_integer(options->experts));
    put(config, "topk", json_integer(options->topk));
    put(config, "hidden", json_integer(options->hidden));
}

static json_t *configuration(const struct plan *plan)
{
    const struct options *options = &plan->options;
    json_t *config = json_object();

    put(config, "memory", json_string(options->memory == MEMORY_GPU ? "gpu" : "host"));
    put(config, "simulated", json_boolean(plan_is_simulated(plan)));
    put(config, "nranks", json_integer(plan->nranks));
    put(config, "nprocs", json_integer(plan->nworkers / options->threads));
    put(config, "nthreads", json_integer(options->threads));
    put(config, "ngpus", json_integer(options->gpus));
    put(config, "minimum_bytes", json_integer(options->min_bytes));
    put(config, "maximum_bytes", json_integer(options->max_bytes));
    if (options->step_factor > 1)
        put(config, "step_factor", json_integer(options->step_factor));
    else
        put(config, "step_bytes", json_integer(options->step_bytes));
    put(config, "warmup_iters", json_integer(options->warmups));
    put(config, "iterations", json_integer(options->iterations));
    put(config, "aggregated_iterations", json_integer(options->aggregated));
    put(config, "validation", json_integer(options->checks));
    put(config, "graph", json_integer(options->replays));
    put(config, "blocking_collectives", json_boolean(options->blocking != BLOCK_NEVER));
    put(config, "per_iter_timing", json_false());
    put(config, "per_iter_skip", json_integer(0));
    put(config, "parallel_init", json_boolean(options->parallel_init));
    if (plan->collective->routes)
        describe_layer(config, options);
    put(config, "devices", json_array());
    return config;
}

static json_t *member(const struct json_output *json, const char *key)
{
    return json_object_get(json->document, key);
}

static void put_versions(json_t *object, const struct library *library)
{
    put(object, "nccl_version", json_integer(library->nccl_version));
    put(object, "tutti_version",
        library->tutti_version ? json_integer(library->tutti_version) : json_null());
}

struct json_output *json_output_begin(const struct report *report, char **argv)
{
    static struct json_output json;
    json_t *document = json.document = json_object();

    put(document, "version", json_integer(NCCL_TESTS_FORMAT));
    put(document, "tutti_format", json_integer(TUTTI_FORMAT));
    put(document, "benchmark", json_string(report->plan->collective->name));
    put(document, "start_time", json_string(clock_timestamp().text));
    put(document, "args", json_array());
    for (; *argv; argv++)
        json_array_append_new(member(&json, "args"), text_value(*argv));
    put_versions(document, &report->library);
    put(document, "config", configuration(report->plan));
    put(document, "results", json_array());
    put(document, "errors", json_pack("[s]", "the run has not finished"));

    /* This first version is what remains if we are killed outright. */
    output_open(&json.output, "-J", report->plan->options.json_path, "");
    if (json.output.rewritable && !save(&json))
        refuse("-J: cannot write %s: %s", json.output.path, strerror(errno));
    json_array_clear(member(&json, "errors"));
    return &json;
}

const char *json_output_path(const struct report *report)
{
    return report->json->output.path;
}

void json_output_ranks(const struct report *report)
{
    json_t *devices = json_object_get(member(report->json, "config"), "devices");

    for (int i = 0; i < report->plan->nranks; i++) {
        const struct rank_info *rank = &report->ranks[i];
        json_t *device = json_object();

        put(device, "rank", json_integer(rank->rank));
        put(device, "group", json_integer(0));
        put(device, "pid", json_integer(rank->pid));
        put(device, "hostname", text_value(rank->host));
        put(device, "device", json_integer(rank->device.index));
        put(device, "device_hex", text_value(rank->device.bus_id));
        put(device, "device_info", text_value(rank->device.name));
        json_array_append_new(devices, device);
    }
}

static json_t *result_value(const struct options *options, const struct result *result)
{
    json_t *value = json_object();

    put(value, options->cpu_time ? "cpu_time" : "time", json_real(result->microseconds));
    put(value, "alg_bw", json_real(result->algorithm_bandwidth));
    put(value, "bus_bw", json_real(result->bus_bandwidth));
    put(value, "nwrong", result->checked ? json_integer(result->wrong) : json_null());
    for (int i = 0; i < PERCENTILES && options->percentiles; i++) {
        char key[16];
        snprintf(key, sizeof key, "p%d", percentile_points[i]);
        put(value, key, json_real(result->percentiles[i]));
    }
    return value;
}

static json_t *routing_row(const struct options *options, const struct row *row)
{
    json_t *value = json_object(), *dispatch = result_value(options, &row->dispatch);

    json_object_del(dispatch, "nwrong"); /* the round trip's covers both */
    put(value, "routing", json_string(routing_names[row->routing]));
    put(value, "tokens", json_integer(options->tokens));
    put(value, "mode", json_string(mode_names[options->mode]));
    put(value, "format", json_string(format_names[options->format]));
    put(value, "dispatch", dispatch);
    put(value, "round_trip", result_value(options, &row->round_trip));
    return value;
}

static json_t *collective_row(const struct options *options, const struct row *row)
{
    json_t *value = json_object();

    put(value, "size", json_integer(row->bytes));
    put(value, "count", json_integer(row->count));
    put(value, "type", json_string(element_types[row->type].name));
    put(value, "redop", json_string(op_names[row->op]));
    /* nccl-tests gives the root as the text of its column. */
    put(value, "root", json_sprintf("%6d", row->root));
    put(value, "out_of_place", result_value(options, &row->out_of_place));
    put(value, "in_place", result_value(options, &row->in_place));
    put(value, "actual_iterations", json_integer(options->iterations));
    put(value, "experiment_name", json_string(""));
    return value;
}

static void put_comparison(json_t *half, const struct result *ours, const struct result *theirs)
{
    put(half, "against",
        json_pack("{s:f, s:f, s:f, s:f}", "time", theirs->microseconds, "alg_bw",
                  theirs->algorithm_bandwidth, "bus_bw", theirs->bus_bandwidth, "ratio",
                  result_ratio(ours, theirs)));
}

void json_output_row(const struct report *report, const struct row *row)
{
    const struct options *options = &report->plan->options;
    const struct row *theirs = report_rivals_row(report);
    bool routes = report->plan->collective->routes;
    json_t *value = routes ? routing_row(options, row) : collective_row(options, row);

    if (theirs) {
        put_comparison(json_object_get(value, routes ? "dispatch" : "out_of_place"),
                       &row->out_of_place, &theirs->out_of_place);
        put_comparison(json_object_get(value, routes ? "round_trip" : "in_place"), &row->in_place,
                       &theirs->in_place);
    }
    json_array_append_new(member(report->json, "results"), value);
}

void json_output_error(const struct report *report, const char *text)
{
    json_array_append_new(member(report->json, "errors"), text_value(text));
}

static json_t *rival_value(const struct report *report)
{
    json_t *value = json_object();

    put(value, "path", text_value(report->rival->library.path));
    put_versions(value, &report->rival->library);
    put(value, "ratio", report->rows ? json_real(report_mean_ratio(report)) : json_null());
    return value;
}

static json_t *finding_value(const struct matrix *matrix, const struct finding *finding)
{
    static const char *const kinds[] = {"node", "rank", "link"};
    json_t *value = json_object();

    put(value, "kind", json_string(kinds[finding->kind]));
    put(value, "hostname", text_value(matrix->ranks[finding->rank].host));
    if (finding->kind != SLOW_NODE)
        put(value, "rank", json_integer(finding->rank));
    if (finding->kind == SLOW_LINK)
        put(value, "to", json_integer(finding->peer));
    put(value, "text", text_value(finding->text));
    return value;
}

static json_t *matrix_value(const struct report *report)
{
    const struct matrix *matrix = report->matrix;
    json_t *rows = json_array(), *slow = json_array();

    for (int from = 0; from < matrix->nranks; from++) {
        json_t *row = json_array();
        for (int to = 0; to < matrix->nranks; to++)
            json_array_append_new(row, from == to
                                           ? json_null()
                                           : json_real(matrix_cell(matrix, from, to)->bandwidth));
        json_array_append_new(rows, row);
    }
    for (int i = 0; i < matrix->nfindings; i++)
        json_array_append_new(slow, finding_value(matrix, &matrix->findings[i]));
    return json_pack("{s:I, s:o, s:o}", "size", (json_int_t)report->plan->options.max_bytes,
                     "bandwidth", rows, "slow", slow);
}

bool json_output_end(const struct report *report)
{
    const struct json_output *json = report->json;
    bool okay = !report->wrong && !report->failed;

    put(json->document, "out_of_bounds",
        json_pack("{s:I, s:b}", "count", (json_int_t)report->wrong, "okay", okay));
    put(json->document, "average_bus_bandwidth",
        json_pack("{s:f, s:o}", "bandwidth", report->mean_bus_bandwidth, "okay",
                  report->plan->options.required_megabytes
                      ? json_boolean(!report->failed && !report->too_slow)
                      : json_string("unchecked")));
    if (report->rival)
        put(json->document, "against", rival_value(report));
    if (matrix_is_complete(report->matrix))
        put(json->document, "matrix", matrix_value(report));
    put(json->document, "end_time", json_string(clock_timestamp().text));
    return save(json) && close(json->output.file) == 0;
}
