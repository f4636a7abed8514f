/* Each allocation and system call of one rank's init fails in turn, for want of memory. The linker
 * sends the library's calls here. */
#include "tests/reports/support.h"
#include "tests/support/census.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <sys/mman.h>
#include <unistd.h>

enum { VICTIM = 1 };

static const char *failing_function;
static _Thread_local int calls_until_failure; /* 0 for none */
static _Thread_local bool has_spoken;

static bool fails(const char *function)
{
    if (calls_until_failure == 0 || strcmp(function, failing_function) != 0)
        return false;
    if (--calls_until_failure > 0)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(result, name, failure, arguments, ...)              \
    result __wrap_##name(__VA_ARGS__);                           \
    result __real_##name(__VA_ARGS__);                           \
    result __wrap_##name(__VA_ARGS__)                            \
    {                                                            \
        return fails(#name) ? failure : __real_##name arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(void *, malloc, NULL, (bytes), size_t bytes)
WRAP(void *, calloc, NULL, (count, bytes), size_t count, size_t bytes)
WRAP(void *, realloc, NULL, (old, bytes), void *old, size_t bytes)
WRAP(void *, mmap, MAP_FAILED, (at, bytes, rights, flags, file, offset), void *at, size_t bytes,
     int rights, int flags, int file, off_t offset)
WRAP(int, pthread_create, ENOMEM, (thread, how, body, argument), pthread_t *thread,
     const pthread_attr_t *how, void *(*body)(void *), void *argument)
WRAP(int, socket, -1, (family, type, protocol), int family, int type, int protocol)
WRAP(int, bind, -1, (file, address, bytes), int file, const void *address, socklen_t bytes)
WRAP(int, listen, -1, (file, backlog), int file, int backlog)
WRAP(int, connect, -1, (file, address, bytes), int file, const void *address, socklen_t bytes)
WRAP(int, accept4, -1, (file, from, bytes, flags), int file, void *from, socklen_t *bytes,
     int flags)
WRAP(ssize_t, recvmsg, -1, (file, message, flags), int file, struct msghdr *message, int flags)
WRAP(int, getifaddrs, -1, (list), struct ifaddrs **list)
WRAP(int, getentropy, -1, (buffer, bytes), void *buffer, size_t bytes)
WRAP(int, memfd_create, -1, (name, flags), const char *name, unsigned flags)
WRAP(int, posix_fallocate, ENOMEM, (file, offset, bytes), int file, off_t offset, off_t bytes)

__typeof__(sendmsg) __wrap_sendmsg, __real_sendmsg;

ssize_t __wrap_sendmsg(int file, const struct msghdr *message, int flags)
{
    ssize_t sent = fails("sendmsg") ? -1 : __real_sendmsg(file, message, flags);
    has_spoken |= sent > 0;
    return sent;
}

static struct round {
    ncclUniqueId id;
    bool call_failed, victim_failed;
} *round_now;

/* The rank, the error, and after that a sentence on what to do. */
static void require_cause(const struct rank *rank, int call)
{
    const char *text = ncclGetLastError(NULL);
    const char *error = strstr(text, strerror(ENOMEM)) ?: strstr(text, "Out of host memory in ");
    const char *end = error ? strstr(error, ". ") : NULL;
    require(strcasestr(text, "rank 1") && end && isupper(end[2]),
            "after call %d of %s, rank %d says \"%s\"", call, failing_function, rank->rank, text);
}

/* A rank that could tell nobody leaves the others waiting, and may come again with the same id. */
static ncclResult_t join_with_failure(struct rank *rank, int call)
{
    calls_until_failure = call;
    has_spoken = false;
    ncclResult_t result = rank_join(rank, NULL);
    round_now->call_failed = calls_until_failure == 0;
    calls_until_failure = 0;
    if (result != ncclSuccess && !has_spoken) {
        require_cause(rank, call);
        result = rank_join(rank, NULL);
    }
    round_now->victim_failed = result != ncclSuccess;
    return result;
}

/* False once init makes fewer calls. */
static bool play_round(struct rank *rank, int call)
{
    if (rank->rank == 0)
        require_ok(ncclGetUniqueId(&round_now->id));
    rank_meet(rank);
    rank->id = round_now->id;
    /* The first to come is the other's parent. In one job that is mostly the victim. */
    if ((rank->rank == VICTIM) == (rank->job->hosts != NULL))
        usleep(1000);
    ncclResult_t result =
        rank->rank == VICTIM ? join_with_failure(rank, call) : rank_join(rank, NULL);
    rank_meet(rank);
    bool call_failed = round_now->call_failed;
    if (result != ncclSuccess)
        require_cause(rank, call);
    else if (!round_now->victim_failed)
        add_up(rank);
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    rank_meet(rank);
    return call_failed;
}

static void fail_each_call(struct rank *rank)
{
    static const char *const functions[] = {
        "malloc",     "calloc",     "realloc",      "mmap",           "pthread_create", "socket",
        "bind",       "listen",     "connect",      "accept4",        "sendmsg",        "recvmsg",
        "getifaddrs", "getentropy", "memfd_create", "posix_fallocate"};
    require_ok(rank_join(rank, NULL));
    require_ok(ncclCommDestroy(rank->comm));
    int before = count_descriptors(), failures = 0;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        failing_function = functions[i];
        for (int call = 1; play_round(rank, call); call++)
            failures++;
    }
    require(failures > 50, "init makes only %d calls", failures);
    for (int looks = 0; count_descriptors() > before; looks++, usleep(1000))
        require(looks < 10000, "%d descriptors have leaked", count_descriptors() - before);
}

Test(host, every_rank_names_the_system_call_that_failed)
{
    struct job job = {&host_memory, .ranks = 2, .processes = true, .joins_itself = true,
                      .body = fail_each_call};
    round_now = share_with_children(sizeof *round_now);
    capture_log("WARN");
    use_small_arena("1", "1K");
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "10", 1);
    run_job(job);
    job.hosts = "01";
    run_job(job);
}
