#include "perf/harness/html.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "perf/harness/chart.h"
#include "perf/harness/clock.h"
#include "perf/harness/output.h"

enum { MAX_ROWS = 4096, MAX_ERRORS = 16 };

struct html_output {
    struct output output;
    char **argv;
    struct timestamp start;
    struct row rows[MAX_ROWS];
    long nrows;
    char errors[MAX_ERRORS][1024];
    int nerrors;
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
    ":root { color-scheme: light dark; --ours: #2277cc; --theirs: #dd7711 }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 1.5em auto;\n"
    "  padding: 0 1em; overflow-wrap: anywhere }\n"
    "dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2em 1.2em }\n"
    "dt { opacity: 0.7 } dd { margin: 0 } .bad { color: #dd3322; font-weight: bold }\n"
    "details { overflow-x: auto } th, td { padding: 0 0.7em; text-align: right;\n"
    "  white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    "svg { width: 530px; max-width: 100% } .grid { stroke: #8884 }\n"
    "text { font-size: 12px; fill: currentColor; text-anchor: middle }\n"
    ".end { text-anchor: end } .title { text-anchor: start; font-size: 14px; font-weight: bold }\n"
    ".figure { fill: black; pointer-events: none }\n"
    "polyline { fill: none; stroke-width: 2 } .in-place { stroke-dasharray: 5 4 }\n"
    ".ours { stroke: var(--ours); color: var(--ours) }\n"
    ".theirs { stroke: var(--theirs); color: var(--theirs) }\n"
    "</style>\n";

struct html_output *html_output_begin(const struct report *report, char **argv)
{
    static struct html_output html;

    html.argv = argv;
    html.start = clock_timestamp();
    output_open(&html.output, "--html", report->plan->options.html_path, ".html");
    return &html;
}

const char *html_output_path(const struct report *report)
{
    return report->html->output.path;
}

void html_output_row(const struct report *report, const struct row *row)
{
    if (report->html->nrows < MAX_ROWS)
        report->html->rows[report->html->nrows++] = *row;
}

void html_output_error(const struct report *report, const char *text)
{
    struct html_output *html = report->html;

    if (html->nerrors < MAX_ERRORS)
        snprintf(html->errors[html->nerrors++], sizeof *html->errors, "%s", text);
}

/* All text that is not our own goes through here. */
static void write_text(FILE *page, const char *before, const char *text, const char *after)
{
    fputs(before, page);
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(page, "&#%d;", *text);
        else
            fputc(*text, page);
    }
    fputs(after, page);
}

static void write_summary(FILE *page, const struct report *report)
{
    const struct plan *plan = report->plan;
    const struct html_output *html = report->html;

    fprintf(page, "<dl>\n<dt>Command<dd><code>%s", plan->collective->name);
    for (char **word = html->argv + 1; *word; word++)
        write_text(page, " ", *word, "");
    fprintf(page, "</code>\n<dt>Started<dd>%s\n", html->start.text);
    write_text(page, "<dt>Library<dd><b class=\"ours\">━</b> ", library_describe(&report->library),
               "\n");
    if (report->rival)
        write_text(page, "<dt>Against<dd><b class=\"theirs\">━</b> ",
                   library_describe(&report->rival->library), "\n");
    fprintf(page, "<dt>Ranks<dd>%d", plan->nranks);
    write_text(page, ", on ", report->ranks->device.name, "\n");
    if (plan_is_simulated(plan))
        fputs("<dt>Warning<dd class=\"bad\">Simulated. The times are not GPU performance.\n", page);
    fprintf(page, "<dt>Wrong values<dd%s>%" PRIu64 " %s\n",
            report->wrong || report->failed ? " class=\"bad\"" : "", report->wrong,
            report_verdict(report));
    fprintf(page, "<dt>Mean bus bandwidth<dd>%.4g GB/s\n", report->mean_bus_bandwidth);
    if (report->rival && report->rows)
        fprintf(page, "<dt>Their time over ours<dd>%.2f, as a geometric mean\n",
                report_mean_ratio(report));
    for (int i = 0; i < html->nerrors; i++)
        write_text(page, "<dt>Error<dd class=\"bad\">", html->errors[i], "\n");
    fputs("</dl>\n", page);
}

static void write_figures(FILE *page, const struct row *ours, const struct row *theirs, long count)
{
    fputs("<details><summary>Figures, out of place</summary><table>\n"
          "<tr><th>Size (B)<th>Time (µs)<th>Bus GB/s",
          page);
    fputs(theirs ? "<th>Their time<th>Their bus GB/s<th>Ratio\n" : "\n", page);
    for (long i = 0; i < count; i++) {
        const struct result *our = &ours[i].out_of_place;
        fprintf(page, "<tr><td>%zu<td>%.2f<td>%.4g", ours[i].bytes, our->microseconds,
                our->bus_bandwidth);
        if (theirs)
            fprintf(page, "<td>%.2f<td>%.4g<td>%.2f", theirs[i].out_of_place.microseconds,
                    theirs[i].out_of_place.bus_bandwidth,
                    result_ratio(our, &theirs[i].out_of_place));
        fputc('\n', page);
    }
    fputs("</table></details>\n", page);
}

static void write_sweep(FILE *page, const struct report *report, long first, long count)
{
    const struct row *ours = &report->html->rows[first];
    const struct row *theirs = report->rival ? &report->rival->rows[first] : NULL;

    fprintf(page, "<h2>%s", element_types[ours->type].name);
    if (ours->op != OP_NONE)
        fprintf(page, ", %s", op_names[ours->op]);
    if (ours->root >= 0)
        fprintf(page, ", root %d", ours->root);
    fprintf(page, "</h2>\n<p>Solid lines are out of place, and dashed ones in place.%s</p>\n",
            report->plan->options.cpu_time ? " Latency is the time spent enqueuing." : "");
    chart_curves(page, LATENCY, ours, theirs, count);
    chart_curves(page, BUS_BANDWIDTH, ours, theirs, count);
    write_figures(page, ours, theirs, count);
}

static bool continues(const struct row *last, const struct row *row)
{
    return row->type == last->type && row->op == last->op && row->root == last->root &&
           row->bytes >= last->bytes;
}

/* A size of zero has no place on a logarithmic axis. */
static void write_sweeps(FILE *page, const struct report *report)
{
    const struct html_output *html = report->html;

    for (long first = 0, end; first < html->nrows; first = end) {
        end = first + 1;
        if (html->rows[first].bytes == 0)
            continue;
        while (end < html->nrows && continues(&html->rows[end - 1], &html->rows[end]))
            end++;
        write_sweep(page, report, first, end - first);
    }
    if (report->rows > html->nrows)
        fprintf(page, "<p>These are the first %ld rows of %ld.</p>\n", html->nrows, report->rows);
}

static void write_pairs(FILE *page, const struct report *report)
{
    const struct matrix *matrix = report->matrix;

    fprintf(page, "<h2>Pairs</h2>\n<p>GB/s with messages of %ld bytes. ",
            report->plan->options.max_bytes);
    fprintf(page, "Darker is slower, and red is below %d%% of what is typical.</p>\n<ul>\n",
            SLOW_PERCENT);
    for (int i = 0; i < matrix->nfindings; i++)
        write_text(page, "<li class=\"bad\">Slow: ", matrix->findings[i].text, "\n");
    if (matrix->unlisted)
        fprintf(page, "<li class=\"bad\">And %ld more\n", matrix->unlisted);
    fputs(matrix->nfindings ? "</ul>\n" : "<li>No pair is slow.\n</ul>\n", page);
    chart_heat_map(page, matrix);
}

static void write_marker(FILE *page, const char *whose)
{
    fprintf(page,
            "<marker id=\"%s\" overflow=\"visible\"><circle r=\"1.4\" fill=\"var(--%s)\"/>"
            "</marker>",
            whose, whose);
}

bool html_output_end(const struct report *report)
{
    const char *name = report->plan->collective->name;
    int file = dup(report->html->output.file); /* it may be standard output */
    FILE *page = file < 0 ? NULL : fdopen(file, "w");

    if (!page)
        return false;
    fprintf(page, "%s<title>%s</title>\n<h1>%s</h1>\n", head, name, name);
    write_summary(page, report);
    write_sweeps(page, report);
    if (matrix_is_complete(report->matrix))
        write_pairs(page, report);
    fputs("<svg height=\"0\" aria-hidden=\"true\">", page);
    write_marker(page, "ours");
    write_marker(page, "theirs");
    fputs("</svg>\n</html>\n", page);
    bool written = !ferror(page);
    return fclose(page) == 0 && written;
}
