/* What the library logs during a test. */
#ifndef TUTTI_TESTS_SUPPORT_CAPTURED_LOG_H
#define TUTTI_TESTS_SUPPORT_CAPTURED_LOG_H

/* From now on, this process and its children log to a new file, whose text log_so_far gives. */
void capture_log(const char *level);
const char *log_so_far(void);
int times_logged(const char *part);

#endif
