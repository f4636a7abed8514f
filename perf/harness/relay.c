/* Sending blocks, but cannot deadlock: what goes down is one event at a time, and fits any buffer.
 * A failure to send is ignored, as receiving then finds that the link has ended. */
#include "perf/harness/relay.h"

#include <stdarg.h>
#include <stdio.h>

#include "perf/harness/clock.h"

/* How long a task that has failed waits for task 0 to say so. */
enum { VERDICT_SECONDS = 10 };

static void send_up(const struct relay *relay, const struct event *event)
{
    link_send(relay->tree.parent.link, event, sizeof *event);
}

static void send_down(const struct relay *relay, const struct event *event)
{
    for (int i = 0; i < relay->tree.nchildren; i++)
        link_send(relay->tree.children[i].link, event, sizeof *event);
}

static void release(const struct relay *relay, const struct outcome *outcome)
{
    send_down(relay, &(struct event){EVENT_RELEASED, .outcome = *outcome});
    team_release(outcome);
}

static void arrive(struct relay *relay, struct sample sample)
{
    enum average average = relay->plan->options.average;

    relay->sample = relay->arrived++ ? sample_merge(average, relay->sample, sample) : sample;
    if (relay->arrived <= relay->tree.nchildren)
        return;
    relay->arrived = 0;
    if (relay->report)
        release(relay, &(struct outcome){relay->sample, team_id()});
    else
        send_up(relay, &(struct event){EVENT_ARRIVED, .sample = relay->sample});
}

static void publish(struct report *report, const struct event *event)
{
    switch (event->kind) {
    case EVENT_RANK: report_rank(report, &event->rank); break;
    case EVENT_ROW: report_row(report, &event->row); break;
    case EVENT_PAIR: report_pair(report, &event->pair); break;
    case EVENT_WRONG_VALUE: report_error(report, event->text); break;
    case EVENT_FAILURE: report_failure(report, "%s", event->text); break;
    default: break;
    }
}

void relay_event(struct relay *relay, const struct event *event)
{
    if (event->kind == EVENT_FAILURE && !relay->failed) {
        relay->failed = true;
        relay->failure = *event;
    }
    if (event->kind == EVENT_DONE && ++relay->done <= relay->tree.nchildren)
        return;
    if (event->kind == EVENT_ARRIVED) {
        arrive(relay, event->sample);
    } else if (relay->report) {
        publish(relay->report, event);
        relay->failed = relay->report->failed;
    } else {
        send_up(relay, event);
    }
}

void relay_failure(struct relay *relay, const char *format, ...)
{
    struct event event = {.kind = EVENT_FAILURE};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(event.text, sizeof event.text, format, arguments);
    va_end(arguments);
    relay_event(relay, &event);
}

static void lose(struct relay *relay, const struct neighbour *neighbour)
{
    const struct plan *plan = relay->plan;

    relay_failure(relay, "rank %d lost contact with rank %d: its process or its host is gone",
                  plan->first_rank, neighbour->task * plan->own_ranks);
}

/* With no way to task 0, a task speaks for itself. */
static void give_up(struct relay *relay)
{
    fprintf(stderr, "%s: %s\n", relay->plan->collective->name, relay->failure.text);
    relay->status = 1;
}

static void hear_parent(struct relay *relay)
{
    struct event event;

    if (!link_receive(relay->tree.parent.link, &event, sizeof event)) {
        lose(relay, &relay->tree.parent);
        give_up(relay);
    } else if (event.kind == EVENT_VERDICT) {
        relay->status = event.status;
    } else if (!relay->failed) {
        release(relay, &event.outcome);
    }
}

void relay_sources(const struct relay *relay, struct pollfd sources[RELAY_LINKS])
{
    const struct tree *tree = &relay->tree;

    for (int i = 0; i < FAN_OUT; i++)
        sources[i] = (struct pollfd){i < tree->nchildren ? tree->children[i].link : -1, POLLIN, 0};
    sources[FAN_OUT] = (struct pollfd){tree->parent.link, POLLIN, 0};
}

void relay_receive(struct relay *relay, const struct pollfd sources[RELAY_LINKS])
{
    struct event event;

    for (int i = 0; i < relay->tree.nchildren; i++) {
        if (!sources[i].revents)
            continue;
        if (link_receive(sources[i].fd, &event, sizeof event))
            relay_event(relay, &event);
        else
            lose(relay, &relay->tree.children[i]);
    }
    if (sources[FAN_OUT].revents)
        hear_parent(relay);
}

bool relay_is_over(const struct relay *relay)
{
    return relay->failed || relay->status != UNSET ||
           (relay->report && relay->done > relay->tree.nchildren);
}

/* A launcher may kill all tasks as soon as one fails, so none exits until the report is written. */
int relay_end(struct relay *relay)
{
    double deadline = clock_seconds() + VERDICT_SECONDS;

    if (relay->report)
        relay->status = report_end(relay->report);
    while (relay->status == UNSET) {
        if (link_wait(relay->tree.parent.link, deadline))
            hear_parent(relay);
        else
            give_up(relay);
    }
    send_down(relay, &(struct event){EVENT_VERDICT, .status = relay->status});
    return relay->status;
}
