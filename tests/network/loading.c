/* What a transport leaves alone in the process that uses it, and what it refuses. */
#include "tests/network/cluster.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(loading, .timeout = 300);

static void exchange(void)
{
    cluster_open(2, 4 * KIB);
    put(0, 1, 100, true);
    cluster_settle();
}

static void on_signal(int number)
{
    (void)number;
}

static bool ucx_is_loaded(void)
{
    return dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
}

Test(loading, leaves_signal_handlers_alone)
{
    struct sigaction before[NSIG] = {0}, after[NSIG] = {0};
    stack_t stack_before, stack_after;
    signal(SIGHUP, on_signal);
    signal(SIGSEGV, on_signal);
    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, NULL, &before[number]);
    sigaltstack(NULL, &stack_before);
    cr_assert(!ucx_is_loaded());

    exchange();
    for (int number = 1; number < SIGRTMIN; number++) {
        sigaction(number, NULL, &after[number]);
        cr_assert_eq(after[number].sa_handler, before[number].sa_handler, "Signal %d", number);
    }
    sigaltstack(NULL, &stack_after);
    cr_assert_eq(stack_after.ss_sp, stack_before.ss_sp);
    cr_assert_eq(ucx_is_loaded(), chosen_transport() == &transport_ucx);
    signal(SIGSEGV, SIG_DFL);
    cluster_close();
}

Test(loading, leaves_the_environment_alone)
{
    exchange();
    cr_assert(!getenv("UCX_ERROR_SIGNALS") && !getenv("UCX_DEBUG_SIGNO"));
    cluster_close();
}

static bool blocks(const char *thread, int number)
{
    char path[PATH_MAX], line[256];
    unsigned long long mask = 0;
    snprintf(path, sizeof path, "/proc/self/task/%s/status", thread);
    FILE *status = fopen(path, "r");
    cr_assert(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "SigBlk:", strlen("SigBlk:")) == 0)
            mask = strtoull(line + strlen("SigBlk:"), NULL, 16);
    fclose(status);
    return mask >> (number - 1) & 1;
}

static int count_threads_that_take(int number)
{
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    cr_assert(threads);
    for (const struct dirent *thread; (thread = readdir(threads));)
        count += *thread->d_name != '.' && !blocks(thread->d_name, number);
    closedir(threads);
    return count;
}

Test(loading, starts_no_thread_that_takes_signals)
{
    int before = count_threads_that_take(SIGTERM);
    exchange();
    cr_assert_eq(count_threads_that_take(SIGTERM), before);
    cluster_close();
}

Test(loading, memory_that_is_out_of_reach_is_refused)
{
    cluster_plan(1, 4 * KIB);
    struct network_options options = rank_options(0);
    options.region.on_gpu = true;
    options.region.base = (char *)(uintptr_t)getpagesize();
    cr_assert_neq(network_open(&options, &ranks[0].network, &addresses[0]), STATUS_OK);
    cluster_close();
}
