/* What the benchmarks of several collectives have in common. */
#include "perf/harness/bench.h"

static size_t block_count(size_t elements, size_t element_size, int nranks)
{
    return elements / nranks & ~(16 / element_size - 1);
}

struct shape shape_one_to_one(size_t elements, size_t element_size, int nranks)
{
    (void)element_size;
    (void)nranks;
    return (struct shape){.count = elements, .send = elements, .receive = elements};
}

struct shape shape_one_to_many(size_t elements, size_t element_size, int nranks)
{
    size_t count = block_count(elements, element_size, nranks);
    return (struct shape){.count = count, .send = count, .receive = count * nranks};
}

struct shape shape_many_to_one(size_t elements, size_t element_size, int nranks)
{
    size_t count = block_count(elements, element_size, nranks);
    return (struct shape){.count = count, .send = count * nranks, .receive = count};
}

struct shape shape_many_to_many(size_t elements, size_t element_size, int nranks)
{
    size_t count = block_count(elements, element_size, nranks);
    return (struct shape){.count = count, .send = count * nranks, .receive = count * nranks};
}

double bus_whole(int nranks)
{
    (void)nranks;
    return 1;
}

double bus_all_but_own(int nranks)
{
    return (nranks - 1.0) / nranks;
}

void expect_every_input(const struct pattern *pattern, int rank, int root, size_t count,
                        char *result)
{
    (void)rank;
    (void)root;
    for (int peer = 0; peer < pattern->nranks; peer++)
        pattern_input(pattern, peer, 0, count, result + peer * count * pattern->type->size);
}

void expect_reduction(const struct pattern *pattern, int rank, int root, size_t count, char *result)
{
    (void)rank;
    (void)root;
    pattern_reduction(pattern, 0, count, result);
}
