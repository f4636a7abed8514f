#include "src/base/log.h"

#include "src/base/span.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_uint wanted = 1U << LOG_WARNING;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *file; /* NULL for standard error */
static char file_path[PATH_MAX];
static void *said; /* a tree of the lines of log_once */
static struct diversion {
    void (*take)(void *context, const char *text);
    void *context;
} diversion;

struct host {
    char name[HOST_NAME_MAX + 1];
};

static struct host this_host(void)
{
    struct host host = {""};
    gethostname(host.name, sizeof host.name - 1);
    return host;
}

void log_set_levels(unsigned levels)
{
    atomic_store_explicit(&wanted, levels, memory_order_relaxed);
}

void log_divert(void (*take)(void *context, const char *text), void *context)
{
    pthread_mutex_lock(&lock);
    diversion = (struct diversion){take, context};
    pthread_mutex_unlock(&lock);
}

bool log_wants(enum log_level level)
{
    return atomic_load_explicit(&wanted, memory_order_relaxed) >> level & 1;
}

static void expand(const char *pattern, char path[PATH_MAX])
{
    struct host host = this_host();
    *path = '\0';
    for (; *pattern; pattern++) {
        bool escaped = pattern[0] == '%' && pattern[1] && strchr("hp%", pattern[1]);
        pattern += escaped;
        if (escaped && *pattern == 'h')
            text_append(path, PATH_MAX, "%.*s", (int)strcspn(host.name, "."), host.name);
        else if (escaped && *pattern == 'p')
            text_append(path, PATH_MAX, "%d", getpid());
        else
            text_append(path, PATH_MAX, "%c", *pattern);
    }
}

void log_set_file(const char *pattern)
{
    char path[PATH_MAX];
    expand(pattern, path);
    int error = 0;
    pthread_mutex_lock(&lock);
    if (strcmp(path, file_path) != 0) {
        if (file)
            fclose(file);
        /* Appending keeps every line where ranks share a file. */
        file = *path ? fopen(path, "ae") : NULL;
        error = *path && !file ? errno : 0;
        memcpy(file_path, path, strlen(path) + 1);
    }
    pthread_mutex_unlock(&lock);
    errno = error;
    if (error)
        log_once(LOG_WARNING, "NCCL_DEBUG_FILE: cannot write to %s: %m. The log stays here.", path);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool is_news(const char *text)
{
    if (tfind(text, &said, compare_lines))
        return false;
    char *copy = strdup(text);
    if (copy && !tsearch(copy, &said, compare_lines))
        free(copy);
    return true;
}

__attribute__((format(printf, 3, 0))) static void emit(enum log_level level, bool once,
                                                       const char *format, va_list arguments)
{
    static const char *const names[] = {
        [LOG_WARNING] = "WARN", [LOG_VERSION] = "INFO", [LOG_ERROR] = "ERROR",
        [LOG_SETTING] = "INFO", [LOG_INFO] = "INFO",    [LOG_TRACE] = "TRACE",
    };
    if (!log_wants(level))
        return;
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);

    pthread_mutex_lock(&lock);
    if (diversion.take) {
        diversion.take(diversion.context, text);
    } else if (!once || is_news(text)) {
        FILE *stream = file ? file : stderr;
        fprintf(stream, "%s:%d Tutti %s %s\n", this_host().name, getpid(), names[level], text);
        fflush(stream);
    }
    pthread_mutex_unlock(&lock);
}

void log_line(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(level, false, format, arguments);
    va_end(arguments);
}

void log_once(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(level, true, format, arguments);
    va_end(arguments);
}
