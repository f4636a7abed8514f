/* The library's own threads. They block all signals, which are for the program's threads. */
#ifndef TUTTI_BASE_THREAD_H
#define TUTTI_BASE_THREAD_H

#include "src/base/status.h"

#include <pthread.h>

/* With `joinable` NULL, the thread is detached. */
enum status thread_start(void *(*body)(void *), void *argument, pthread_t *joinable);

#endif
