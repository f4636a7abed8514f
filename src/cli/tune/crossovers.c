#include "src/cli/tune/crossovers.h"

#include "src/base/settings/ranges.h"

#include <math.h>

/* As a factor on one size's time. Without it, noise would pick among algorithms that tie. */
static const double price_of_a_range = 1.05;

/* The best way to cover some of the smallest sizes with some number of ranges. */
struct cover {
    double cost; /* the logarithm of the product */
    int64_t value;
};

static struct cover best_ending_at(const struct timings *timings, const struct cover *with_fewer,
                                   unsigned place, uint32_t end)
{
    struct cover best = {.cost = INFINITY};
    for (uint32_t runner = 0; runner < timings->runners; runner++) {
        struct size_range range = {timings->words[runner], timings->smallest << (end - 1)};
        double cost = log(price_of_a_range);
        for (uint32_t start = end; start-- > 0;) {
            cost += log(timings->microseconds[runner][start]);
            const struct cover *before = &with_fewer[start];
            if (before->cost + cost < best.cost)
                best =
                    (struct cover){before->cost + cost, ranges_with(before->value, place, range)};
        }
    }
    return best;
}

int64_t crossovers_find(const struct timings *timings)
{
    struct cover covers[MOST_DOUBLINGS + 1] = {0}, best = {.cost = INFINITY};
    for (uint32_t end = 1; end <= timings->sizes; end++)
        covers[end].cost = INFINITY;
    for (unsigned place = 0; place < MOST_RANGES; place++) {
        /* Downwards, so that the covers before `end` still have one range fewer. */
        for (uint32_t end = timings->sizes; end > 0; end--)
            covers[end] = best_ending_at(timings, covers, place, end);
        covers[0].cost = INFINITY;
        if (covers[timings->sizes].cost < best.cost)
            best = covers[timings->sizes];
    }
    return best.value;
}
