#include "tests/support/complaint.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    atomic_flag made;
    char text[2048];
} *complaint;

void *share_with_children(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert(memory != MAP_FAILED);
    return memory;
}

void share_barrier(pthread_barrier_t *barrier, unsigned count)
{
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(barrier, &across_processes, count);
}

void await_complaints(void)
{
    if (complaint)
        munmap(complaint, sizeof *complaint);
    complaint = share_with_children(sizeof *complaint);
}

const char *first_complaint(void)
{
    return complaint->text;
}

void give_up(const char *file, int line, const char *format, ...)
{
    while (atomic_flag_test_and_set(&complaint->made))
        pause();
    int used = snprintf(complaint->text, sizeof complaint->text, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->text + used, sizeof complaint->text - used, format, arguments);
    va_end(arguments);
    _exit(1);
}
