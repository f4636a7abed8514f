/* Lines on standard error. Unasked, only warnings appear. */
#ifndef TUTTI_BASE_LOG_H
#define TUTTI_BASE_LOG_H

#include <stdbool.h>

enum log_level {
    LOG_WARNING, /* something that the caller cannot see in a return value */
    LOG_ERROR,   /* the text of each failed call */
    LOG_INFO,    /* once per communicator */
    LOG_TRACE,   /* once per collective */
};

void log_set_level(enum log_level level);
bool log_wants(enum log_level level);
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
