/* Preloaded into a benchmark, this spoils the collectives of rank 1 in the way that FAULT names. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <tutti.h>
#include <unistd.h>

/* Found at run time, because the preload also enters shells, which have no NCCL. */
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool fault_is(const char *name)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

static bool is_victim(ncclComm_t comm)
{
    int rank = 0;
    REAL(ncclCommUserRank)(comm, &rank);
    return rank == 1;
}

static size_t size_of(ncclDataType_t type)
{
    static const size_t sizes[ncclNumTypes] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return sizes[type];
}

/* Returns whether the call is to fail. */
static bool before(ncclComm_t comm)
{
    if (!is_victim(comm))
        return false;
    if (fault_is("crash"))
        raise(SIGKILL);
    if (fault_is("quit"))
        _exit(0);
    while (fault_is("hang"))
        pause();
    return fault_is("error");
}

/* From the first result that has data on, gives that result again. Timed calls add up zeros. */
static void repeat_first_result(char *result, size_t bytes)
{
    static char first[1 << 16];
    static const char zeros[sizeof first];

    if (bytes > sizeof first)
        abort();
    if (memcmp(first, zeros, bytes) == 0)
        memcpy(first, result, bytes);
    memcpy(result, first, bytes);
}

/* These faults need host memory. */
static void after(ncclComm_t comm, char *result, size_t count, size_t size)
{
    size_t bytes = count * size;

    if (!is_victim(comm) || count < 2)
        return;
    if (fault_is("last-bit"))
        result[bytes - size] ^= 1;
    if (fault_is("overrun"))
        result[bytes] ^= 1;
    if (fault_is("underrun"))
        result[-1] ^= 1;
    if (fault_is("shifted"))
        memmove(result, result + size, bytes - size);
    if (fault_is("stale"))
        repeat_first_result(result, bytes);
}

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    if (before(comm))
        return ncclInternalError;
    /* This one is on every rank, as they must agree on the count. */
    if (fault_is("short"))
        count--;
    ncclResult_t result = REAL(ncclAllReduce)(send, receive, count, type, op, comm, stream);
    after(comm, receive, count, size_of(type));
    return result;
}

ncclResult_t ncclAlltoAll(const void *send, void *receive, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    int nranks = 0;

    if (before(comm))
        return ncclInternalError;
    REAL(ncclCommCount)(comm, &nranks);
    ncclResult_t result = REAL(ncclAlltoAll)(send, receive, count, type, comm, stream);
    after(comm, receive, count * nranks, size_of(type));
    return result;
}

ncclResult_t ncclRecv(void *receive, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    ncclResult_t result = REAL(ncclRecv)(receive, count, type, peer, comm, stream);
    if (fault_is("message") && is_victim(comm))
        *(char *)receive ^= 1;
    return result;
}

/* Routing is spoilt on every rank, in host memory. Only expert 0's first row is touched. */
ncclResult_t tuttiDispatch(tuttiRouter_t router, const tuttiDispatch_t *dispatch,
                           tuttiHalves_t halves, cudaStream_t stream)
{
    ncclResult_t result = REAL(tuttiDispatch)(router, dispatch, halves, stream);
    if (fault_is("count"))
        dispatch->recvCounts[0]++;
    if (fault_is("row"))
        *(char *)dispatch->recvRows ^= 1;
    if (fault_is("scale"))
        *(float *)dispatch->recvScales *= 2;
    return result;
}

ncclResult_t tuttiCombine(tuttiRouter_t router, const tuttiCombine_t *combine, tuttiHalves_t halves,
                          cudaStream_t stream)
{
    tuttiCombine_t spoilt = *combine;
    spoilt.unweighted |= fault_is("unweighted");
    ncclResult_t result = REAL(tuttiCombine)(router, &spoilt, halves, stream);
    if (fault_is("last-bit"))
        *(char *)combine->output ^= 1;
    return result;
}
