#include "tests/reports/support.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int log_file;

void capture_log(const char *level)
{
    char path[64];
    log_file = memfd_create("log", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", log_file);
    setenv("NCCL_DEBUG", level, 1);
    setenv("NCCL_DEBUG_FILE", path, 1);
}

const char *log_so_far(void)
{
    static char text[1 << 16];
    ssize_t length = pread(log_file, text, sizeof text - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return text;
}

int count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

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
