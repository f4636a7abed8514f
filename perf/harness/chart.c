#include "perf/harness/chart.h"

#include <math.h>

/* The plotting area, within a drawing of 520 by 310. */
enum { LEFT = 56, RIGHT = 500, TOP = 28, BOTTOM = 264 };

/* Latency is plotted by its logarithm to base 10, and size by that to base 2. */
struct axis {
    double low, high, step;
};

struct plot {
    enum measure measure;
    struct axis x, y;
};

static double x_of(const struct row *row)
{
    return log2((double)row->bytes);
}

static double y_of(enum measure measure, const struct row *row, bool in_place)
{
    const struct result *result = in_place ? &row->in_place : &row->out_of_place;
    return measure == LATENCY ? log10(fmax(result->microseconds, 1e-3)) : result->bus_bandwidth;
}

static double place(struct axis axis, double value, int from, int to)
{
    return from + (value - axis.low) / (axis.high - axis.low) * (to - from);
}

/* 1, 2 or 5 times a power of ten, for at most five steps. */
static double round_step(double span)
{
    double power = pow(10, floor(log10(span / 5))), rest = span / 5 / power;
    return power * (rest > 5 ? 10 : rest > 2 ? 5 : rest > 1 ? 2 : 1);
}

static struct axis fit_axis(double low, double high, double step)
{
    return (struct axis){low, low + step * fmax(1, ceil((high - low) / step)), step};
}

static struct plot fit_plot(enum measure measure, const struct row *ours, const struct row *theirs,
                            long count)
{
    double left = floor(x_of(ours)), right = x_of(&ours[count - 1]);
    double low = INFINITY, high = -INFINITY;

    for (long i = 0; i < count; i++) {
        for (int curve = 0; curve < (theirs ? 4 : 2); curve++) {
            double y = y_of(measure, curve < 2 ? &ours[i] : &theirs[i], curve % 2);
            low = fmin(low, y);
            high = fmax(high, y);
        }
    }
    return (struct plot){measure, fit_axis(left, right, fmax(1, ceil((right - left) / 7))),
                         measure == LATENCY ? fit_axis(floor(low), high, 1)
                                            : fit_axis(0, high, round_step(high > 0 ? high : 1))};
}

static int count_steps(struct axis axis)
{
    return (int)lround((axis.high - axis.low) / axis.step);
}

static void draw_axes(FILE *page, const struct plot *plot)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};

    for (int i = 0; i <= count_steps(plot->x); i++) {
        int power = (int)(plot->x.low + i * plot->x.step);
        double x = place(plot->x, power, LEFT, RIGHT);
        fprintf(page, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>", x, TOP, BOTTOM);
        fprintf(page, "<text x=\"%.1f\" y=\"%d\">%d %s</text>\n", x, BOTTOM + 18, 1 << power % 10,
                units[power / 10]);
    }
    for (int i = 0; i <= count_steps(plot->y); i++) {
        double value = plot->y.low + i * plot->y.step, y = place(plot->y, value, BOTTOM, TOP);
        fprintf(page, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y, RIGHT);
        fprintf(page, "<text class=\"end\" x=\"%d\" y=\"%.1f\">%.7g</text>\n", LEFT - 6, y + 4,
                plot->measure == LATENCY ? pow(10, value) : value);
    }
    fprintf(page, "<text x=\"%d\" y=\"%d\">Size</text>\n", (LEFT + RIGHT) / 2, BOTTOM + 38);
}

static void draw_curve(FILE *page, const struct plot *plot, const char *whose,
                       const struct row *rows, long count, bool in_place)
{
    fprintf(page, "<polyline class=\"%s%s\" marker-start=\"url(#%s)\" marker-mid=\"url(#%s)\" ",
            whose, in_place ? " in-place" : "", whose, whose);
    fprintf(page, "marker-end=\"url(#%s)\" points=\"", whose);
    /* The first point comes twice, or a curve of one point would have no marker. */
    for (long i = -1; i < count; i++) {
        const struct row *row = &rows[i < 0 ? 0 : i];
        fprintf(page, "%.1f,%.1f ", place(plot->x, x_of(row), LEFT, RIGHT),
                place(plot->y, y_of(plot->measure, row, in_place), BOTTOM, TOP));
    }
    fputs("\"/>\n", page);
}

void chart_curves(FILE *page, enum measure measure, const struct row *ours,
                  const struct row *theirs, long count)
{
    const char *title = measure == LATENCY ? "Latency (µs)" : "Bus bandwidth (GB/s)";
    struct plot plot = fit_plot(measure, ours, theirs, count);

    fprintf(page, "<svg viewBox=\"0 0 530 310\" role=\"img\" aria-label=\"%s by size\">\n", title);
    fprintf(page, "<text class=\"title\" x=\"%d\" y=\"16\">%s</text>\n", LEFT, title);
    draw_axes(page, &plot);
    for (int in_place = 0; in_place < 2; in_place++) {
        if (theirs)
            draw_curve(page, &plot, "theirs", theirs, count, in_place);
        draw_curve(page, &plot, "ours", ours, count, in_place);
    }
    fputs("</svg>\n", page);
}

/* ---- The heat map. Beyond MAP_CELLS ranks, a cell shows the worst pair of a block. ---- */

enum { MAP_CELLS = 64, MAP_MARGIN = 48, MAP_SIDE = 448, MAP_LABELS = 16, MAP_FIGURES = 8 };

static struct pair worst_in_block(const struct matrix *matrix, int row, int column, int block)
{
    struct pair worst = {.from = -1};

    for (int from = row; from < row + block && from < matrix->nranks; from++)
        for (int to = column; to < column + block && to < matrix->nranks; to++)
            if (from != to && (worst.from < 0 || matrix_share(matrix, from, to) <
                                                     matrix_share(matrix, worst.from, worst.to)))
                worst =
                    (struct pair){from, to, .bandwidth = matrix_cell(matrix, from, to)->bandwidth};
    return worst;
}

static void draw_cell(FILE *page, const struct matrix *matrix, struct pair pair, double x, double y,
                      double side)
{
    double percent = 100 * matrix_share(matrix, pair.from, pair.to);

    fprintf(page,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
            "fill=\"hsl(%d,75%%,%.0f%%)\"><title>rank %d to rank %d: %.3g GB/s, %.0f%% of "
            "typical</title></rect>\n",
            x, y, side - 1, side - 1, percent < SLOW_PERCENT ? 8 : 208,
            52 + 0.33 * fmin(percent, 100), pair.from, pair.to, pair.bandwidth, percent);
    if (matrix->nranks <= MAP_FIGURES)
        fprintf(page, "<text class=\"figure\" x=\"%.1f\" y=\"%.1f\">%.3g</text>\n", x + side / 2,
                y + side / 2 + 4, pair.bandwidth);
}

void chart_heat_map(FILE *page, const struct matrix *matrix)
{
    int block = (matrix->nranks + MAP_CELLS - 1) / MAP_CELLS;
    int cells = (matrix->nranks + block - 1) / block, middle = MAP_MARGIN + MAP_SIDE / 2;
    double side = (double)MAP_SIDE / cells;

    fputs("<svg viewBox=\"0 0 530 500\" role=\"img\" aria-label=\"Bandwidth of each pair\">\n",
          page);
    fprintf(page, "<text x=\"%d\" y=\"16\">To rank</text>\n", middle);
    fprintf(page, "<text transform=\"translate(12 %d) rotate(-90)\">From rank</text>\n", middle);
    for (int i = 0; i < cells; i += (cells + MAP_LABELS - 1) / MAP_LABELS) {
        double at = MAP_MARGIN + (i + 0.5) * side;
        fprintf(page, "<text x=\"%.1f\" y=\"%d\">%d</text>", at, MAP_MARGIN - 8, i * block);
        fprintf(page, "<text class=\"end\" x=\"%d\" y=\"%.1f\">%d</text>\n", MAP_MARGIN - 6, at + 4,
                i * block);
    }
    for (int row = 0; row < cells; row++) {
        for (int column = 0; column < cells; column++) {
            struct pair pair = worst_in_block(matrix, row * block, column * block, block);
            if (pair.from >= 0)
                draw_cell(page, matrix, pair, MAP_MARGIN + column * side, MAP_MARGIN + row * side,
                          side);
        }
    }
    fputs("</svg>\n", page);
}
