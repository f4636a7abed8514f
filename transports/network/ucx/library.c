#include "transports/network/ucx/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ucp ucp;

/* Without these, loading UCX takes over SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGHUP. */
static char *const hands_off[] = {"UCX_ERROR_SIGNALS=", "UCX_DEBUG_SIGNO=0", NULL};

/* Another thread may be in getenv, under which setenv could free the array. So UCX is shown a copy
 * that is never freed. Ours come last in it, and give way to what the user has set. */
static enum status open_quietly(void **library)
{
    static char **copy;
    char **original = environ;
    size_t count = 0;
    while (original && original[count])
        count++;
    copy = malloc(count * sizeof *copy + sizeof hands_off);
    if (!copy)
        return fail_out_of_memory();
    for (size_t i = 0; i < count; i++)
        copy[i] = original[i];
    memcpy(copy + count, hands_off, sizeof hands_off);

    stack_t signal_stack; /* which UCX replaces whatever it is told */
    sigaltstack(NULL, &signal_stack);
    __atomic_store_n(&environ, copy, __ATOMIC_RELEASE);
    *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NODELETE);
    environ = original;
    sigaltstack(&signal_stack, NULL);
    if (!*library)
        return fail(STATUS_SYSTEM,
                    "UCX could not be loaded (%s). Install it (Debian and Ubuntu: libucx0), or "
                    "unset NCCL_NET.",
                    dlerror());
    return STATUS_OK;
}

static enum status look_up(void *library, const char *symbol, void **function)
{
    *function = dlsym(library, symbol);
    if (!*function)
        return fail(STATUS_SYSTEM, "UCX lacks %s. Install version 1.13 or later.", symbol);
    return STATUS_OK;
}

static enum status open_library(void)
{
    void *library;
    TRY(open_quietly(&library));
#define LOOK_UP(name) TRY(look_up(library, "ucp_" #name, (void **)&ucp.name));
    FOR_EACH_UCP_CALL(LOOK_UP)
#undef LOOK_UP
    TRY(look_up(library, "ucs_status_string", (void **)&ucp.status_string));

    unsigned major, minor, release;
    ucp.get_version(&major, &minor, &release);
    if (major == 1 && minor < 13)
        return fail(STATUS_SYSTEM, "UCX is version 1.%u.%u. Install 1.13 or later.", minor,
                    release);
    return STATUS_OK;
}

static struct failure outcome;

static void load(void)
{
    failure_keep_first(&outcome, open_library());
}

enum status ucx_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure_restore(&outcome);
}

enum status ucx_check(ucs_status_t result, const char *action)
{
    if (result == UCS_OK)
        return STATUS_OK;
    return fail(STATUS_SYSTEM,
                "UCX could not %s: %s. Check UCX_TLS and UCX_NET_DEVICES against `ucx_info -d`, "
                "and `ulimit -n` and `ulimit -l`.",
                action, ucp.status_string(result));
}
