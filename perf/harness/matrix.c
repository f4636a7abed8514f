#include "perf/harness/matrix.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/harness/report.h"

const char *const reach_names[REACHES] = {"within a host", "between hosts"};

struct matrix *matrix_create(int nranks, const struct rank_info *ranks)
{
    static struct matrix matrix;
    static int first_of_host[MAX_MATRIX_RANKS];

    matrix = (struct matrix){nranks, ranks, .first_of_host = first_of_host};
    matrix.cells = calloc((size_t)nranks * nranks, sizeof *matrix.cells);
    if (!matrix.cells)
        refuse("--matrix: there is no memory for the pairs of %d ranks", nranks);
    return &matrix;
}

static enum reach reach_of(const struct matrix *matrix, int a, int b)
{
    return matrix->first_of_host[a] == matrix->first_of_host[b] ? WITHIN_HOST : BETWEEN_HOSTS;
}

double matrix_share(const struct matrix *matrix, int from, int to)
{
    return matrix_cell(matrix, from, to)->bandwidth / matrix->typical[reach_of(matrix, from, to)];
}

static bool is_slow(const struct matrix *matrix, int from, int to)
{
    return 100 * matrix_share(matrix, from, to) < SLOW_PERCENT;
}

/* The upper quartile. The median would not do: one slow rank of four spoils half of the pairs. */
static double find_typical(const struct matrix *matrix, enum reach reach)
{
    static double values[MAX_MATRIX_RANKS * MAX_MATRIX_RANKS];
    size_t count = 0;

    for (int from = 0; from < matrix->nranks; from++)
        for (int to = 0; to < matrix->nranks; to++)
            if (from != to && reach_of(matrix, from, to) == reach)
                values[count++] = matrix_cell(matrix, from, to)->bandwidth;
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[3 * count / 4] : 0;
}

__attribute__((format(printf, 3, 4))) static void
add_finding(struct matrix *matrix, struct finding finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(finding.text, sizeof finding.text, format, arguments);
    va_end(arguments);
    if (matrix->nfindings < MAX_FINDINGS)
        matrix->findings[matrix->nfindings++] = finding;
    else
        matrix->unlisted++;
}

/* The pairs of one reach in which a rank, or any rank of its host, sends or receives. */
struct suspect {
    int rank;
    bool whole_host;
    enum reach reach;
    bool sending;
};

struct evidence {
    long pairs, slow, unexplained;
    double slow_bandwidth; /* summed */
};

static struct evidence examine(struct matrix *matrix, struct suspect suspect, bool explains)
{
    struct evidence evidence = {0};

    for (int own = suspect.rank; own < matrix->nranks; own++) {
        if (own != suspect.rank &&
            !(suspect.whole_host && matrix->first_of_host[own] == suspect.rank))
            continue;
        for (int other = 0; other < matrix->nranks; other++) {
            int from = suspect.sending ? own : other, to = suspect.sending ? other : own;
            struct cell *cell = matrix_cell(matrix, from, to);

            if (other == own || reach_of(matrix, own, other) != suspect.reach)
                continue;
            evidence.pairs++;
            if (!is_slow(matrix, from, to))
                continue;
            evidence.slow++;
            evidence.slow_bandwidth += cell->bandwidth;
            evidence.unexplained += !cell->explained;
            cell->explained |= explains;
        }
    }
    return evidence;
}

/* A single slow pair says nothing about which of its ends is at fault. */
static bool convicts(struct evidence evidence)
{
    return evidence.unexplained >= 2 && 4 * evidence.slow >= 3 * evidence.pairs;
}

static void try_suspect(struct matrix *matrix, int rank, bool whole_host, enum reach reach)
{
    struct suspect sender = {rank, whole_host, reach, .sending = true};
    struct suspect receiver = {rank, whole_host, reach, .sending = false};
    bool sends = convicts(examine(matrix, sender, false));
    bool receives = convicts(examine(matrix, receiver, false));
    char who[32] = "node";

    if (!sends && !receives)
        return;
    struct evidence out = sends ? examine(matrix, sender, true) : (struct evidence){0};
    struct evidence in = receives ? examine(matrix, receiver, true) : (struct evidence){0};
    if (!whole_host)
        snprintf(who, sizeof who, "rank %d on", rank);
    add_finding(matrix, (struct finding){whole_host ? SLOW_NODE : SLOW_RANK, .rank = rank},
                "%s %s %s %s at %.3g GB/s, where %.3g is typical", who, matrix->ranks[rank].host,
                sends && receives ? "sends and receives"
                : sends           ? "sends"
                                  : "receives",
                reach_names[reach],
                (out.slow_bandwidth + in.slow_bandwidth) / (double)(out.slow + in.slow),
                matrix->typical[reach]);
}

static void list_links(struct matrix *matrix)
{
    for (int from = 0; from < matrix->nranks; from++) {
        for (int to = 0; to < matrix->nranks; to++) {
            const struct cell *cell = matrix_cell(matrix, from, to);
            if (from != to && !cell->explained && is_slow(matrix, from, to))
                add_finding(matrix, (struct finding){SLOW_LINK, from, .peer = to},
                            "link from rank %d on %s to rank %d on %s runs at %.3g GB/s, where "
                            "%.3g is typical",
                            from, matrix->ranks[from].host, to, matrix->ranks[to].host,
                            cell->bandwidth, matrix->typical[reach_of(matrix, from, to)]);
        }
    }
}

/* The widest cause that fits comes first: nodes, then ranks, then the links that are left. */
static void judge(struct matrix *matrix)
{
    int ranks_of_host[MAX_MATRIX_RANKS] = {0};

    for (int rank = 0; rank < matrix->nranks; rank++) {
        int first = 0;
        while (strcmp(matrix->ranks[first].host, matrix->ranks[rank].host) != 0)
            first++;
        matrix->first_of_host[rank] = first;
        ranks_of_host[first]++;
    }
    for (enum reach reach = 0; reach < REACHES; reach++) {
        matrix->typical[reach] = find_typical(matrix, reach);
        for (int rank = 0; rank < matrix->nranks; rank++)
            if (ranks_of_host[rank] > 1)
                try_suspect(matrix, rank, true, reach);
        for (int rank = 0; rank < matrix->nranks; rank++)
            try_suspect(matrix, rank, false, reach);
    }
    list_links(matrix);
}

void matrix_add(struct matrix *matrix, const struct pair *pair)
{
    matrix_cell(matrix, pair->from, pair->to)->bandwidth = pair->bandwidth;
    if (matrix->measured++ == 0 || pair->bandwidth < matrix->slowest.bandwidth)
        matrix->slowest = *pair;
    if (matrix_is_complete(matrix))
        judge(matrix);
}
