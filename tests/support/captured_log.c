#include "tests/support/captured_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int log_file;

/* An earlier file stays open, so that this one has another name. */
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

int times_logged(const char *part)
{
    int count = 0;
    for (const char *at = log_so_far(); (at = strstr(at, part)); at++)
        count++;
    return count;
}
