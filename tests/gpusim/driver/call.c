#include "tests/gpusim/driver/call.h"

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/driver/errors.h"
#include "tests/gpusim/driver/runtime_hooks.h"
#include "tests/gpusim/machine/fault.h"
#include "tests/gpusim/machine/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct armed_fault {
    struct fault fault;
    long calls[GPUSIM_MAX_GPUS + 1]; /* by current GPU; the first is for no context */
};

static const pthread_mutex_t fresh_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool initialised, forked_after_init;
static struct list faults;
static const char *symbols[WORLD_MAX_FUNCTIONS]; /* the __func__ last seen for each record */

static _Thread_local struct {
    struct function_record *function;
    bool in_runtime, runtime_owns, forbidden;
    uint64_t serial;
} thread;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void driver_sleep(long microseconds)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    long nanoseconds = until.tv_nsec + microseconds * 1000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until);
}

void driver_wake(void)
{
    pthread_cond_broadcast(&changed);
}

static void after_fork_in_child(void)
{
    lock = fresh_lock;
    forked_after_init = initialised;
    process_forget_parent();
    memset(symbols, 0, sizeof symbols);
}

static void arm_faults(void)
{
    LIST_FOR_EACH (struct armed_fault *, armed, &faults)
        free(armed);
    list_clear(&faults);
    const char *rules = getenv(FAULT_VARIABLE);
    char *copy = strdup(rules ? rules : ""), *rest = copy;
    for (char *rule; (rule = strsep(&rest, " "));) {
        if (!*rule)
            continue;
        struct armed_fault *armed = allocate(sizeof *armed);
        const char *problem = fault_parse(rule, &armed->fault);
        if (problem)
            gpusim_fatal(FAULT_VARIABLE " holds '%s': %s", rule, problem);
        list_append(&faults, armed);
    }
    free(copy);
}

static void join_run(void)
{
    static bool watching_forks;
    if (!watching_forks)
        pthread_atfork(NULL, NULL, after_fork_in_child);
    watching_forks = true;
    process_join();
    arm_faults();
}

static struct function_record *find_record(const char *symbol)
{
    struct process_record *process = process_record();
    for (int i = 0; i < process->function_count; i++)
        if (symbols[i] == symbol)
            return &process->functions[i];

    char name[sizeof process->functions->name];
    const char *suffix = strstr(symbol, "_v");
    snprintf(name, sizeof name, "%.*s", (int)(suffix ? (size_t)(suffix - symbol) : strlen(symbol)),
             symbol);
    int index = 0;
    while (index < process->function_count && strcmp(process->functions[index].name, name) != 0)
        index++;
    if (index == WORLD_MAX_FUNCTIONS)
        gpusim_fatal("a process called more than %d different functions", WORLD_MAX_FUNCTIONS);
    if (index == process->function_count)
        memcpy(process->functions[process->function_count++].name, name, sizeof name);
    symbols[index] = symbol;
    return &process->functions[index];
}

static void count_call(const char *symbol)
{
    if (!process_record())
        join_run();
    thread.function = find_record(symbol);
    thread.function->calls++;
}

static CUresult inject_failure(void)
{
    CUresult status = CUDA_SUCCESS;
    LIST_FOR_EACH (struct armed_fault *, armed, &faults) {
        const struct fault *fault = &armed->fault;
        int gpu = context_current_gpu();
        if (strcmp(fault->function, call_name()) != 0 ||
            !(fault->any_gpu || (gpu >= 0 && fault->gpus[gpu])))
            continue;
        long call = ++armed->calls[gpu + 1];
        if (fault->first_call <= call && call <= fault->last_call) {
            world()->injected_failures++;
            status = (CUresult)fault->error;
        }
    }
    return status;
}

CUresult call_begin(const char *symbol, bool needs_init)
{
    driver_lock();
    if (!thread.in_runtime)
        count_call(symbol);
    if (thread.forbidden)
        return REFUSE(CUDA_ERROR_NOT_PERMITTED, "a host function may not call CUDA");
    if (forked_after_init)
        return REFUSE(CUDA_ERROR_NOT_INITIALIZED, "this process was forked after cuInit");
    /* Programs ask for the current context or device to learn whether CUDA is in use. */
    if (needs_init && !initialised)
        return strncmp(symbol, "cuCtxGet", strlen("cuCtxGet")) == 0
                   ? CUDA_ERROR_NOT_INITIALIZED
                   : REFUSE(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    return thread.in_runtime ? CUDA_SUCCESS : inject_failure();
}

void call_end(const CUresult *entry)
{
    (void)entry;
    driver_unlock();
}

void call_refuse(CUresult status, const char *format, ...)
{
    if (world()->settings.return_errors)
        return;
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    call_stop("%s (%s)", reason, error_name(status));
}

void call_stop(const char *format, ...)
{
    char reason[640];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    gpusim_fatal("%s: %s", call_name(), reason);
}

const char *call_name(void)
{
    return thread.function->name;
}

struct function_record *call_maker(void)
{
    return thread.runtime_owns ? NULL : thread.function;
}

void call_mark_initialised(void)
{
    initialised = true;
}

void call_forbid(bool forbidden)
{
    thread.forbidden = forbidden;
}

uint64_t thread_serial(void)
{
    static uint64_t last;
    if (!thread.serial)
        thread.serial = ++last;
    return thread.serial;
}

void gpusim_runtime_enter(const char *function)
{
    driver_lock();
    count_call(function);
    thread.in_runtime = true;
    driver_unlock();
}

void gpusim_runtime_leave(void)
{
    thread.in_runtime = false;
}

void gpusim_runtime_lacks(const char *function)
{
    gpusim_runtime_enter(function);
    driver_lock();
    call_stop("this function is not simulated");
}

void gpusim_runtime_owns(bool owns)
{
    thread.runtime_owns = owns;
}
