/* How the child processes of a test fail it, where Criterion's assertions do not reach. */
#ifndef TUTTI_TESTS_COMPLAINT_H
#define TUTTI_TESTS_COMPLAINT_H

#include <pthread.h>
#include <stddef.h>

/* Zeroed memory that later children share. */
void *share_with_children(size_t bytes);
void share_barrier(pthread_barrier_t *barrier, unsigned count);

/* To be called before the children start. The first complaint of any is kept. */
void await_complaints(void);
const char *first_complaint(void);

#define require(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))

/* Complains, and ends the process with status 1. */
_Noreturn void give_up(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
