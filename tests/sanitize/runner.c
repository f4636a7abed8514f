/* Runs Criterion's tests without its sandbox, which maps memory where ThreadSanitizer allows none,
 * and has threads of its own when a test forks. Each test gets a process, and a line of TAP.
 *
 * Usage: PROGRAM PATTERN... Every pattern, as Criterion's --filter spells it, must match a test. */
#include <criterion/criterion.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HANG_SECONDS = 300, SKIPPED = 77 };

/* Criterion's own list would start libgit2, which has OpenSSL torn down at exit under our threads.
 */
extern struct criterion_test *__start_cr_tst[], *__stop_cr_tst[];
extern struct criterion_suite *__start_cr_sts[] __attribute__((weak));
extern struct criterion_suite *__stop_cr_sts[] __attribute__((weak));

static bool expectation_failed;
static unsigned tests_run, tests_failed;

/* ---- What the tests' macros call, in place of the library's functions ---- */

void criterion_internal_test_setup(void)
{
}

void criterion_internal_test_main(void (*body)(void))
{
    body();
}

void criterion_internal_test_teardown(void)
{
}

void criterion_send_assert(struct criterion_assert_stats *assertion)
{
    expectation_failed |= !assertion->passed;
    dprintf(STDOUT_FILENO, "%s:%u: %s\n", assertion->file, assertion->line, assertion->message);
}

void criterion_abort_test(void)
{
    _exit(1);
}

void criterion_skip_test(const char *format, ...)
{
    (void)format;
    _exit(SKIPPED);
}

/* ---- Running ---- */

static void call(void (*function)(void))
{
    if (function)
        function();
}

static struct criterion_test_extra_data fixtures_of(const char *category)
{
    for (struct criterion_suite **suite = __start_cr_sts; suite < __stop_cr_sts; suite++)
        if (*suite && strcmp((*suite)->name, category) == 0)
            return *(*suite)->data;
    return (struct criterion_test_extra_data){0};
}

static _Noreturn void become(const struct criterion_test *test)
{
    struct criterion_test_extra_data suite = fixtures_of(test->category);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(HANG_SECONDS);
    call(suite.init);
    call(test->data->init);
    test->test();
    call(test->data->fini);
    call(suite.fini);
    exit(expectation_failed);
}

static void run(const struct criterion_test *test)
{
    time_t began = time(NULL);
    pid_t child = fork();
    if (child == 0)
        become(test);
    int status = -1;
    if (child > 0)
        waitpid(child, &status, 0);
    bool skipped = WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED;
    bool failed = status != 0 && !skipped;
    tests_failed += failed;
    dprintf(STDOUT_FILENO, "%sok %u %s (%ld s)%s\n", failed ? "not " : "", ++tests_run,
            test->data->identifier_, (long)(time(NULL) - began), skipped ? " # SKIP" : "");
}

static void run_matches(const char *pattern)
{
    unsigned before = tests_run;
    for (struct criterion_test **test = __start_cr_tst; test < __stop_cr_tst; test++)
        if (*test && fnmatch(pattern, (*test)->data->identifier_, FNM_EXTMATCH) == 0)
            run(*test);
    if (tests_run == before) {
        dprintf(STDOUT_FILENO, "not ok %u no test matches %s\n", ++tests_run, pattern);
        tests_failed++;
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run_matches(argv[i]);
    return tests_failed > 0 || tests_run == 0;
}
