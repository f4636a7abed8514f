#include "perf/harness/bench.h"

#include "perf/harness/launch.h"

int bench_main(const struct collective *collective, int argc, char **argv)
{
    struct options options = options_parse(collective->name, argc, argv);
    struct plan plan = plan_make(collective, &options);
    struct report report;

    report_begin(&report, &plan, argv);
    launch(&plan, &report);
    return report_end(&report) ? 0 : 1;
}
