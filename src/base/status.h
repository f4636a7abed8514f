/* The one status type, and the sentence that goes with a failure. */
#ifndef TUTTI_BASE_STATUS_H
#define TUTTI_BASE_STATUS_H

#include <stdbool.h>

/* The values are ncclResult_t's. */
enum status {
    STATUS_OK = 0,
    STATUS_CUDA = 1,
    STATUS_SYSTEM = 2,
    STATUS_INTERNAL = 3,
    STATUS_ARGUMENT = 4,
    STATUS_USAGE = 5,
    STATUS_REMOTE = 6,
    STATUS_IN_PROGRESS = 7, /* no failure: only the entry points give it */
    STATUS_TIMEOUT = 8,
};

enum { FAILURE_BYTES = 512 };

/* A failure kept for later, or on its way to another thread or rank. */
struct failure {
    enum status status;
    char text[FAILURE_BYTES];
};

/* Records a failure where it is found, and yields its status. The text names the cause and, where
 * there is one, the remedy. `%m` prints errno. */
#define fail(status, ...) (failure_record(__VA_ARGS__), (status))
#define fail_out_of_memory()                                                                     \
    fail(STATUS_SYSTEM, "Out of host memory in %s. Free some, or raise the job's memory limit.", \
         __func__)

/* For a system call that has set errno: says what cannot be done, why, and what to try. */
#define fail_to(action) fail(STATUS_SYSTEM, "Cannot %s: %m. %s", action, errno_remedy())

/* Only for functions that own nothing. */
#define TRY(call)                   \
    do {                            \
        enum status tried = (call); \
        if (tried != STATUS_OK)     \
            return tried;           \
    } while (0)

void failure_record(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether errno says that this process or its host has run out of something. */
bool errno_is_shortage(void);

/* A sentence on what to do about errno, which it keeps. */
const char *errno_remedy(void);

/* While it is hushed, this thread's failures are its own business: they are neither logged nor
 * shown to other threads. Returns what held before. */
bool failure_hush(bool hushed);

/* Hushes a thread of the program while it does a proxy's work. Afterwards its latest failure is
 * what it was before. */
void failure_set_aside(bool aside);

/* The latest failure of this thread, or else of any. Valid until this thread's next call. */
const char *failure_text(void);

/* Keeps `status` with this thread's text, unless `kept` already holds a failure. */
void failure_keep_first(struct failure *kept, enum status status);

/* Makes a kept failure this thread's latest, and returns its status. */
enum status failure_restore(const struct failure *kept);

#endif
