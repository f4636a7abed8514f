/* Faults that the sanitizers must report, in the place that is hardest to hear from: a child of the
 * test, whose exit status nobody reads. */
#include <criterion/criterion.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char *volatile block;
static volatile int number = INT_MAX;

static void in_child(void (*fault)(void))
{
    if (fork() == 0) {
        fault();
        exit(0);
    }
    wait(NULL);
}

static void overflow_buffer(void)
{
    block = malloc(8);
    block[8] = 0;
}

static void leak(void)
{
    for (int i = 0; i < 10; i++)
        block = malloc(8);
}

static void overflow_number(void)
{
    number = number + 1;
}

static void *reset_number(void *unused)
{
    for (int i = 0; i < 100; i++) {
        number = 0;
        usleep(100);
    }
    return unused;
}

static void race(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, reset_number, NULL);
    reset_number(NULL);
    pthread_join(thread, NULL);
}

Test(canary, buffer)
{
    in_child(overflow_buffer);
}

Test(canary, leak)
{
    in_child(leak);
}

Test(canary, number)
{
    in_child(overflow_number);
}

Test(canary, race)
{
    in_child(race);
}
