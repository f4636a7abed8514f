#include "src/base/status.h"

#include "src/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char thread_text[FAILURE_BYTES], aside_text[FAILURE_BYTES];
static _Thread_local bool thread_has_failed, thread_is_hushed, thread_is_aside;

/* For watchdog threads, which ask about calls that other threads made. */
static char process_text[FAILURE_BYTES];
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;

static void publish(const char text[FAILURE_BYTES])
{
    memcpy(thread_is_aside ? aside_text : thread_text, text, FAILURE_BYTES);
    if (thread_is_aside)
        return;
    thread_has_failed = true;
    if (thread_is_hushed)
        return;
    pthread_mutex_lock(&process_lock);
    memcpy(process_text, text, FAILURE_BYTES);
    pthread_mutex_unlock(&process_lock);
}

void failure_record(const char *format, ...)
{
    char text[FAILURE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    publish(text);
    if (!thread_is_hushed && !thread_is_aside)
        log_line(LOG_ERROR, "%s", text);
}

bool errno_is_shortage(void)
{
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
}

const char *errno_remedy(void)
{
    switch (errno) {
    case EMFILE:
    case ETOOMANYREFS: return "Raise `ulimit -n`.";
    case ENFILE: return "Raise the host's fs.file-max.";
    case ENOMEM:
    case ENOBUFS:
    case ENOSPC: return "Free some host memory, or raise the job's memory limit.";
    case EACCES:
    case EPERM:
    case ENOSYS: return "Check that the container's security profile allows it.";
    default: return "See `dmesg` for the kernel's reason.";
    }
}

bool failure_hush(bool hushed)
{
    bool before = thread_is_hushed;
    thread_is_hushed = hushed;
    return before;
}

void failure_set_aside(bool aside)
{
    thread_is_aside = aside;
}

const char *failure_text(void)
{
    if (thread_is_aside)
        return aside_text;
    if (!thread_has_failed) {
        pthread_mutex_lock(&process_lock);
        memcpy(thread_text, process_text, FAILURE_BYTES);
        pthread_mutex_unlock(&process_lock);
    }
    return thread_text;
}

void failure_keep_first(struct failure *kept, enum status status)
{
    if (status == STATUS_OK || kept->status != STATUS_OK)
        return;
    kept->status = status;
    memcpy(kept->text, failure_text(), FAILURE_BYTES);
}

enum status failure_restore(const struct failure *kept)
{
    if (kept->status != STATUS_OK)
        publish(kept->text);
    return kept->status;
}
