#include "src/base/thread.h"

#include <signal.h>
#include <string.h>

enum status thread_start(void *(*body)(void *), void *argument, pthread_t *joinable)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return fail(STATUS_SYSTEM, "Cannot start a thread: %s. See `ulimit -u`.", strerror(error));
    if (joinable)
        *joinable = thread;
    else
        pthread_detach(thread);
    return STATUS_OK;
}
