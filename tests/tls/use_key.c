#include "tests/tls/use_key.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int use_key_bytes(const void *contents, size_t bytes)
{
    int file = memfd_create("key", 0);
    if (file < 0 || fchmod(file, 0600) != 0 || write(file, contents, bytes) != (ssize_t)bytes)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    setenv("NCCL_TUTTI_KEY_FILE", path, 1);
    return file;
}
