#include "src/base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_int wanted = LOG_WARNING;

void log_set_level(enum log_level level)
{
    atomic_store_explicit(&wanted, level, memory_order_relaxed);
}

bool log_wants(enum log_level level)
{
    return (int)level <= atomic_load_explicit(&wanted, memory_order_relaxed);
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"WARN", "ERROR", "INFO", "TRACE"};
    if (!log_wants(level))
        return;

    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    fprintf(stderr, "%s:%d Tutti %s %s\n", host, getpid(), names[level], text);
}
