/* Lines on standard error, or in a file. Unasked, only warnings appear. */
#ifndef TUTTI_BASE_LOG_H
#define TUTTI_BASE_LOG_H

#include <stdbool.h>

enum log_level {
    LOG_WARNING, /* something that the caller cannot see in a return value */
    LOG_VERSION,
    LOG_ERROR,   /* the text of each failed call */
    LOG_SETTING, /* once per variable that is set */
    LOG_INFO,    /* once per communicator */
    LOG_TRACE,   /* once per collective */
};

/* Bit N asks for level N. */
void log_set_levels(unsigned levels);

/* Appends from now on to a path in which %h is the host and %p the process, or with "" goes back to
 * standard error. */
void log_set_file(const char *pattern);

/* Gives each line's text to `take` in place of the stream, until NULL is given. */
void log_divert(void (*take)(void *context, const char *text), void *context);

bool log_wants(enum log_level level);
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Leaves out a line that this process has already logged in this way. */
void log_once(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
