#include "perf/harness/bench.h"

#include "perf/harness/launch.h"

/* The tasks meet before they plan, so that the others notice at once if one refuses to run. */
int bench_main(const struct collective *collective, int argc, char **argv)
{
    struct options options =
        options_parse(collective->name, collective->routes != NULL, argc, argv);
    struct job job = job_find(&options, argv);
    struct tree tree = meet(&job, collective->name, &options);
    struct plan plan = plan_make(collective, &options, &job);
    struct report report;
    struct relay relay = {&plan, tree, job.task == 0 ? &report : NULL, .status = UNSET};

    if (relay.report)
        report_begin(&report, &plan, argv);
    launch(&plan, &relay);
    return relay_end(&relay);
}
