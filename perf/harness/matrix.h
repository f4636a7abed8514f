/* The bandwidth from each rank to each other one, and what is to blame where it is low. */
#ifndef PERF_MATRIX_H
#define PERF_MATRIX_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_MATRIX_RANKS = 1024, MAX_FINDINGS = 32, SLOW_PERCENT = 70 };

/* Only pairs of the same reach are compared. */
enum reach { WITHIN_HOST, BETWEEN_HOSTS, REACHES };
extern const char *const reach_names[REACHES];

struct pair {
    int from, to;
    double bandwidth; /* GB/s */
    uint64_t wrong;
};

struct finding {
    enum { SLOW_NODE, SLOW_RANK, SLOW_LINK } kind;
    int rank; /* a node's first, or a link's sender */
    int peer; /* a link's receiver */
    char text[2 * HOST_NAME_MAX + 160];
};

struct rank_info;

struct matrix {
    int nranks;
    const struct rank_info *ranks;
    long measured;
    struct cell {
        double bandwidth;
        bool explained;
    } *cells;

    /* Once it is judged. */
    int *first_of_host;      /* for each rank */
    double typical[REACHES]; /* 0 without such pairs */
    struct pair slowest;
    struct finding findings[MAX_FINDINGS];
    int nfindings;
    long unlisted; /* findings beyond those */
};

/* Refuses the run if there is no memory. `ranks` may be filled in later. */
struct matrix *matrix_create(int nranks, const struct rank_info *ranks);

/* With the last pair, the matrix is judged. */
void matrix_add(struct matrix *matrix, const struct pair *pair);

/* A pair's bandwidth over what is typical of its reach. */
double matrix_share(const struct matrix *matrix, int from, int to);

static inline long matrix_pairs(const struct matrix *matrix)
{
    return (long)matrix->nranks * (matrix->nranks - 1);
}

static inline bool matrix_is_complete(const struct matrix *matrix)
{
    return matrix && matrix->measured == matrix_pairs(matrix);
}

static inline struct cell *matrix_cell(const struct matrix *matrix, int from, int to)
{
    return &matrix->cells[from * matrix->nranks + to];
}

#endif
