#include "src/cli/forecast.h"

#include "algorithms/routes.h"
#include "algorithms/schedule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum status forecast_model(const struct profile *sample, uint32_t ranks, uint32_t domain,
                           struct model *model)
{
    *model = (struct model){0};
    struct profile fitted = *sample;
    settings_fit(&fitted.settings, (struct audience){ranks, sample->on_gpu});
    struct profile *profiles = calloc(ranks, sizeof *profiles);
    uint32_t *leaders = calloc(ranks, sizeof *leaders);
    for (uint32_t rank = 0; profiles && rank < ranks; rank++) {
        profiles[rank] = fitted;
        profiles[rank].rungs &= rungs_from(RUNG_VMM);
        profiles[rank].machine = rank - rank % domain;
        memcpy(profiles[rank].uuid, &rank, sizeof rank);
    }
    enum status status =
        profiles && leaders ? agree(profiles, ranks, 0, leaders, model) : fail_out_of_memory();
    free(leaders);
    free(profiles);
    return status;
}

static enum status plan_ring(const struct model *model, uint64_t bytes, struct plan *plan)
{
    static char source, target; /* the scheduler only tells them apart */
    uint32_t ranks = model->cluster.ranks;
    struct call calls[] = {
        {MESSAGE_SEND, .send = &source, .bytes = bytes, .root = 1 % ranks},
        {MESSAGE_RECEIVE, .recv = &target, .bytes = bytes, .root = ranks - 1},
    };
    struct schedule schedule;
    union batch batch;
    TRY(schedule_open(&schedule, model, 0, calls, COUNT_OF(calls)));
    schedule_next(&schedule, &batch);
    *plan = (struct plan){batch.head.first, .microseconds = schedule.microseconds};
    schedule_close(&schedule);
    return STATUS_OK;
}

static enum status plan_any(const struct model *model, const struct call *call, struct plan *plan)
{
    if (call->collective == MESSAGE_SEND)
        return plan_ring(model, call->bytes, plan);
    *plan = plan_call(model, call);
    return STATUS_OK;
}

/* Where only links cost anything, a microsecond a byte, the model's time is its count of bytes. */
static enum status count_link_bytes(struct model model, struct call call, const struct plan *chosen,
                                    double *bytes)
{
    static const struct speeds only_links = {.link = 1, .multicast_link = 1, .team = INFINITY};
    static const struct speeds only_nics = {.link = INFINITY, .team = INFINITY};
    model.speeds = chosen->work.algorithm == COLLECTIVE_ACROSS ? &only_nics : &only_links;
    model.nic_rate = 1;
    model.forced_schedule = 1U << chosen->route.schedule;
    call.wishes.algorithms = 1U << chosen->work.algorithm;
    struct plan priced;
    TRY(plan_any(&model, &call, &priced));
    *bytes = priced.microseconds;
    return STATUS_OK;
}

enum status forecast_call(const struct model *model, const struct call *call,
                          struct forecast *forecast)
{
    struct plan plan;
    TRY(plan_any(model, call, &plan));
    *forecast = (struct forecast){
        algorithm_name(plan.work.algorithm),
        plan.work.algorithm == COLLECTIVE_ACROSS ? schedule_name(plan.route.schedule) : NULL,
        plan.work.lanes, .microseconds = model->speeds->launch + plan.microseconds};
    return count_link_bytes(*model, *call, &plan, &forecast->link_bytes);
}
