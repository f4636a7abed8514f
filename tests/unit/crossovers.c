#include "src/cli/tune/crossovers.h"

#include "src/base/settings/ranges.h"

#include <criterion/criterion.h>

enum { SIZES = 12 };

/* Two algorithms, from 1 KiB to 2 MiB. */
static struct phrase ranges_for(double (*time_of)(uint32_t runner, uint32_t size))
{
    struct timings timings = {1024, SIZES, .runners = 2, .words = {1, 2}};
    for (uint32_t i = 0; i < 2 * SIZES; i++)
        timings.microseconds[i % 2][i / 2] = time_of(i % 2, i / 2);
    return ranges_show((const char *[]){"auto", "a", "b", NULL}, crossovers_find(&timings));
}

static double lines_that_cross(uint32_t runner, uint32_t size)
{
    return runner ? 50 + (1 << size) : 2 + (2 << size);
}

static double a_tie_with_noise(uint32_t runner, uint32_t size)
{
    return size % 2 == runner ? 100 - runner : 102;
}

static double ever_wider_swings(uint32_t runner, uint32_t size)
{
    return size % 2 == runner ? 1 : 2 + size;
}

Test(crossovers, lie_where_the_times_cross)
{
    cr_assert_str_eq(ranges_for(lines_that_cross).text, "a to 32K, b to 2M");
}

Test(crossovers, ignore_noise)
{
    cr_assert_str_eq(ranges_for(a_tie_with_noise).text, "b to 2M");
}

Test(crossovers, keep_the_most_valuable_that_fit_a_setting)
{
    cr_assert_str_eq(ranges_for(ever_wider_swings).text,
                     "a to 64K, b to 128K, a to 256K, b to 512K, a to 1M, b to 2M");
}
