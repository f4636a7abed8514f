#include "perf/harness/bench.h"

#include "perf/harness/launch.h"
#include "perf/harness/rival.h"

/* The tasks meet before they plan, so that the others notice at once if one refuses to run. */
int bench_main(const struct collective *collective, int argc, char **argv)
{
    struct options options = options_parse(collective, argc, argv);
    struct job job = job_find(&options, argv);
    struct tree tree;
    bool stands_in = rival_stand_in(&options, &tree);

    if (!stands_in)
        tree = meet(&job, collective->name, &options);
    struct plan plan = plan_make(collective, &options, &job);
    struct report report;
    struct relay relay = {&plan, tree, job.task == 0 ? &report : NULL, .status = UNSET};

    if (stands_in)
        rival_check_plan(&plan);
    else if (options.against)
        rival_check_file(options.against);
    if (relay.report)
        report_begin(&report, &plan, argv, stands_in);
    if (options.against && !stands_in)
        rival_run(&relay, argv);
    if (!relay.failed)
        launch(&plan, &relay);
    return relay_end(&relay);
}
