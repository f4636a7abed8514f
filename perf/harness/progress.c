#include "perf/harness/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "perf/harness/clock.h"

static int shown_width;
static long shown_second;

/* A job in the background would write over what its user is typing. */
static bool has_terminal(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp());
}

static void describe(const struct report *report, char *text, size_t size)
{
    const struct plan *plan = report->plan;
    const char *whose = report->is_rivals ? "the other library, " : "";
    long rows = plan_rows(plan);

    if (report->ranks_known < plan->nranks)
        snprintf(text, size, "%s%d of %d ranks started", whose, report->ranks_known, plan->nranks);
    else if (!rows)
        snprintf(text, size, "%ld rows done", report->rows);
    else if (report->rows < rows || !report->matrix)
        snprintf(text, size, "%s%ld of %ld rows done", whose, report->rows, rows);
    else
        snprintf(text, size, "%ld of %ld pairs done", report->matrix->measured,
                 matrix_pairs(report->matrix));
}

void progress_show(const struct report *report)
{
    long second = (long)(clock_seconds() - report->start);
    char text[96];

    if (second == 0 || (shown_width && second == shown_second) || !has_terminal())
        return;
    progress_hide();
    describe(report, text, sizeof text);
    shown_second = second;
    shown_width = fprintf(stderr, "# %ld:%02ld, %s", second / 60, second % 60, text);
}

void progress_hide(void)
{
    if (shown_width > 0)
        fprintf(stderr, "\r%*s\r", shown_width, "");
    shown_width = 0;
}
