/* `tutti plan`. docs/tool.md describes its output. */
#include "src/cli/forecast.h"
#include "src/cli/question.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char help[] =
    "Usage: tutti plan OPERATION [SIZE...] [OPTION...]\n"
    "\n"
    "Shows the algorithm that the library would choose, with its bytes and its time. The times "
    "are\n"
    "modelled, not measured. It needs no GPU, and obeys the settings as a job would.\n"
    "\n"
    "  --ranks N     GPUs in all, up to 16384 (8)\n"
    "  --domain N    GPUs in each NVLink domain or PCIe host, up to 72 (8)\n"
    "  --gpu KIND    a100, h100, b200, or pcie for any without NVLink (h100)\n"
    "  --nic GBITS   Gb/s of network for each GPU (400)\n"
    "  --type TYPE   Element type (bfloat16)\n"
    "  --json        Print one JSON object instead of text\n"
    "\n"
    "OPERATION: allreduce reducescatter reduce alltoall allgather gather scatter broadcast "
    "sendrecv\n"
    "\n"
    "SIZE: that of the whole buffer, as in the benchmarks: 512, 4K, 1.5M. The default is 1K to "
    "1G.\n"
    "\n"
    "TYPE: int8 uint8 int32 uint32 int64 uint64 float16 float32 float64 bfloat16 float8e4m3\n"
    "float8e5m2\n";

static enum status make_model(const struct question *question, struct model *model)
{
    const struct gpu_kind *gpu = question->gpu;
    struct profile sample = {.on_gpu = true,
                             .multicast = gpu->multicast,
                             .nvlink = gpu->nvlink,
                             .rungs = rungs_from(RUNG_VMM),
                             .generation = gpu->generation,
                             .resident_teams = gpu->multiprocessors};
    settings_apply_debug();
    TRY(settings_read(&sample.settings));
    TRY(forecast_model(&sample, question->ranks, question->domain, model));
    model->nic_rate = question->nic_gigabits * 1000 / 8.0;
    return STATUS_OK;
}

static enum status answer(const struct question *question, struct model *model,
                          struct forecast *forecasts)
{
    TRY(make_model(question, model));
    for (uint32_t i = 0; i < question->size_count; i++) {
        struct call call = {question->operation->collective,
                            .bytes = question->sizes[i] / question_blocks(question),
                            .root = question->operation->has_root ? 0 : NO_ROOT,
                            .reduction = reduction_make(question->type, OP_SUM, question->ranks)};
        TRY(forecast_call(model, &call, &forecasts[i]));
    }
    return STATUS_OK;
}

/* In GB/s, as nccl-tests defines it. */
static double bus_bandwidth(const struct question *question, uint64_t size, double microseconds)
{
    double others = 1 - 1.0 / question->ranks;
    double factor = question->operation->collective == COLLECTIVE_ALLREDUCE ? 2 * others
                    : question->operation->has_blocks                       ? others
                                                                            : 1;
    return factor * (double)size / microseconds / 1e3;
}

static void print_text(const struct question *question, const struct model *model,
                       const struct forecast *forecasts)
{
    bool across = model->cluster.domains > 1;
    printf("%s of %s on %u x %s, ", question->operation->name, type_name(question->type),
           question->ranks, question->gpu->name);
    if (across)
        printf("in %u domains, with %u Gb/s for each GPU\n", model->cluster.domains,
               question->nic_gigabits);
    else
        printf("in one domain, %s multicast\n", model->multicast ? "with" : "without");
    puts("Times are modelled, not measured.\n");
    printf("%14s  %-16s %5s %14s %12s %12s\n", "size (B)", "algorithm", "lanes",
           across ? "NIC (B)" : "link (B)", "time (us)", "busbw (GB/s)");
    for (uint32_t i = 0; i < question->size_count; i++) {
        const struct forecast *forecast = &forecasts[i];
        char name[32];
        snprintf(name, sizeof name, "%s %s", forecast->algorithm,
                 forecast->schedule ? forecast->schedule : "");
        printf("%14" PRIu64 "  %-16s %5u %14.0f %12.1f %12.1f\n", question->sizes[i], name,
               forecast->lanes, forecast->link_bytes, forecast->microseconds,
               bus_bandwidth(question, question->sizes[i], forecast->microseconds));
    }
}

static json_t *as_json(const struct question *question, const struct model *model,
                       const struct forecast *forecasts)
{
    json_t *plans = json_array();
    for (uint32_t i = 0; i < question->size_count; i++) {
        const struct forecast *forecast = &forecasts[i];
        json_array_append_new(
            plans, json_pack("{sI ss ss? si sI sf sf}", "size", (json_int_t)question->sizes[i],
                             "algorithm", forecast->algorithm, "schedule", forecast->schedule,
                             "lanes", forecast->lanes, "link_bytes", llround(forecast->link_bytes),
                             "modelled_us", forecast->microseconds, "modelled_busbw",
                             bus_bandwidth(question, question->sizes[i], forecast->microseconds)));
    }
    return json_pack("{ss ss ss si si si sb so}", "operation", question->operation->name, "type",
                     type_name(question->type), "gpu", question->gpu->name, "ranks",
                     question->ranks, "domains", model->cluster.domains, "nic_gbits",
                     question->nic_gigabits, "multicast", model->multicast, "plans", plans);
}

enum exit_status command_plan(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        if (asks_for_help(arguments[i]))
            return print_help(help);
    struct question question;
    enum exit_status status = question_parse(count, arguments, &question);
    if (status != EXIT_DONE)
        return status;

    struct model model = {0};
    struct forecast forecasts[MOST_SIZES];
    if (answer(&question, &model, forecasts) != STATUS_OK)
        status = complain(EXIT_FAILED, "%s", failure_text());
    else if (question.as_json)
        print_json(as_json(&question, &model, forecasts));
    else
        print_text(&question, &model, forecasts);
    cluster_free(&model.cluster);
    return status;
}
