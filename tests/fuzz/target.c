#include "tests/fuzz/target.h"

#include "src/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    try_input(data, bytes);
    return 0;
}

const char *file_with(const void *data, size_t bytes)
{
    static char path[32];
    static int file;
    if (!*path) {
        file = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    insist(ftruncate(file, 0) == 0 && pwrite(file, data, bytes, 0) == (ssize_t)bytes);
    return path;
}

void crash(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* The linker puts this in place of log_once and log_line. Lines are worded, but neither printed nor
 * remembered. */
__typeof__(log_line) word_line __attribute__((format(printf, 2, 3)));
void word_line(enum log_level level, const char *format, ...)
{
    (void)level;
    static volatile int length;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    insist(length >= 0);
}

__typeof__(log_line) __wrap_log_line __attribute__((alias("word_line")));
__typeof__(log_once) __wrap_log_once __attribute__((alias("word_line")));
