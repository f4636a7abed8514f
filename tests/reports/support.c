#include "tests/reports/support.h"

void miss(const char *prerequisite)
{
    const char *ci = getenv("CI");
    cr_assert(!ci || strcmp(ci, "true") != 0, "with CI=true this test needs %s", prerequisite);
    cr_skip_test("It needs %s.", prerequisite);
}

void add_up(const struct rank *rank)
{
    run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 300}, 1);
}

struct rank twin_of(const struct rank *rank)
{
    struct rank twin = *rank;
    require_ok(ncclCommSplit(rank->comm, 0, 0, &twin.comm, NULL));
    return twin;
}
