/* Preloaded into a benchmark in host memory, this replaces its ranks' clock by one that moves only
 * when they call the library, so that every time in the report is known beforehand.
 *
 * A call takes 10 us. PACE lists exceptions: "F>T" makes messages from rank F to rank T take 40 us,
 * "spike" makes every 20th all-reduce take 1000 us, and "rival" makes all calls take three times as
 * long when the library's file has that word in its name. HOSTS gives each rank's host as a letter;
 * messages between hosts take ten times as long. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <tutti.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static _Thread_local bool is_rank;
static _Thread_local long microseconds, reductions;

static bool listed(const char *word)
{
    return strstr(getenv("PACE") ?: "", word);
}

static bool is_in_program(const void *address)
{
    Dl_info caller, program;
    return dladdr(address, &caller) && dladdr((void *)getauxval(AT_PHDR), &program) &&
           caller.dli_fbase == program.dli_fbase;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!is_rank || !is_in_program(__builtin_return_address(0)))
        return REAL(clock_gettime)(clock, now);
    *now = (struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000};
    return 0;
}

/* Ranks name their hosts before they have a communicator, so this goes by the launcher's word. */
int gethostname(char *name, size_t size)
{
    const char *hosts = getenv("HOSTS"), *rank = getenv("RANK");

    if (!hosts || !rank || !is_in_program(__builtin_return_address(0)))
        return REAL(gethostname)(name, size);
    snprintf(name, size, "<%c>", hosts[strtol(rank, NULL, 10)]);
    return 0;
}

/* Every rank's thread calls this while it sets up, and no other thread does. */
ncclResult_t ncclGroupStart(void)
{
    is_rank = true;
    return REAL(ncclGroupStart)();
}

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    Dl_info library;

    dladdr(REAL(ncclAllReduce), &library);
    if (listed("spike") && ++reductions % 20 == 0)
        microseconds += 1000;
    else
        microseconds += listed("rival") && strstr(library.dli_fname, "/rival") ? 30 : 10;
    return REAL(ncclAllReduce)(send, receive, count, type, op, comm, stream);
}

ncclResult_t ncclAlltoAll(const void *send, void *receive, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    microseconds += 10;
    return REAL(ncclAlltoAll)(send, receive, count, type, comm, stream);
}

ncclResult_t ncclRecv(void *receive, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    const char *hosts = getenv("HOSTS");
    char link[32];
    int rank = 0;

    REAL(ncclCommUserRank)(comm, &rank);
    snprintf(link, sizeof link, "%d>%d", peer, rank);
    microseconds += (listed(link) ? 40L : 10L) * (hosts && hosts[peer] != hosts[rank] ? 10 : 1);
    return REAL(ncclRecv)(receive, count, type, peer, comm, stream);
}
