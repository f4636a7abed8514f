/* Usage: steps, under the simulator, on x86-64.
 *
 * Prints the host instructions with which one of 8 ranks enqueues 1 KiB, by single-stepping the
 * call. Those of CUDA's libraries, and of what they call, are left out. LD_PRELOAD counts another
 * NCCL. */
#include <nccl.h>

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS = 8, ELEMENTS = 512, WARM_UPS = 3, TRAP_FLAG = 0x100, MOST_SEGMENTS = 32 };

static struct segment {
    uintptr_t start, bytes;
} cuda_segments[MOST_SEGMENTS];
static size_t segment_count;

static volatile sig_atomic_t is_counting, steps;

static ncclComm_t comms[RANKS];
static void *contexts[RANKS], *inputs[RANKS], *outputs[RANKS];
static int (*set_context)(void *context);

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "steps: %s failed. %s\n", what, ncclGetLastError(NULL));
    exit(1);
}

static int note_cuda(struct dl_phdr_info *object, size_t bytes, void *unused)
{
    (void)bytes, (void)unused;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "/libcuda"); i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_LOAD && segment_count < MOST_SEGMENTS)
            cuda_segments[segment_count++] =
                (struct segment){object->dlpi_addr + header->p_vaddr, header->p_memsz};
    }
    return 0;
}

static bool is_cudas(uintptr_t address)
{
    for (size_t i = 0; i < segment_count; i++)
        if (address - cuda_segments[i].start < cuda_segments[i].bytes)
            return true;
    return false;
}

/* A repeated string instruction traps once for each round, and counts once. */
static void step(int number, siginfo_t *details, void *context)
{
    static uintptr_t last, back_from_cuda;
    (void)number, (void)details;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t next = registers[REG_RIP];
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_counting ? TRAP_FLAG : 0);
    if (next == back_from_cuda)
        back_from_cuda = 0;
    else if (!back_from_cuda && is_cudas(next))
        back_from_cuda = *(const uintptr_t *)registers[REG_RSP];
    steps += !back_from_cuda && next != last;
    last = next;
}

static ncclResult_t allreduce(int rank)
{
    return ncclAllReduce(inputs[rank], outputs[rank], ELEMENTS, ncclBfloat16, ncclSum, comms[rank],
                         NULL);
}

static ncclResult_t alltoall(int rank)
{
    return ncclAlltoAll(inputs[rank], outputs[rank], ELEMENTS / RANKS, ncclBfloat16, comms[rank],
                        NULL);
}

/* Gives rank 0's steps, if it is to count them. */
static int call_on_all(ncclResult_t (*call)(int rank), bool counts)
{
    for (int rank = RANKS - 1; rank >= 0; rank--) {
        require(set_context(contexts[rank]) == 0, "cuCtxSetCurrent");
        steps = 0;
        is_counting = counts && rank == 0;
        raise(SIGTRAP);
        ncclResult_t result = call(rank);
        is_counting = false;
        require(result == ncclSuccess, "a collective");
    }
    return steps;
}

/* The first call may connect, which one thread can do only in a group. */
static int count_steps(ncclResult_t (*call)(int rank))
{
    require(ncclGroupStart() == ncclSuccess, "ncclGroupStart");
    call_on_all(call, false);
    require(ncclGroupEnd() == ncclSuccess, "ncclGroupEnd");
    for (int i = 0; i < WARM_UPS; i++)
        call_on_all(call, false);
    return call_on_all(call, true);
}

int main(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver && ncclCommInitAll(comms, RANKS, NULL) == ncclSuccess, "init");
    int (*retain_context)(void **context, int device) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    set_context = dlsym(driver, "cuCtxSetCurrent");
    for (int rank = 0; rank < RANKS; rank++)
        require(retain_context(&contexts[rank], rank) == 0 && set_context(contexts[rank]) == 0 &&
                    ncclMemAlloc(&inputs[rank], 2 * ELEMENTS) == ncclSuccess &&
                    ncclMemAlloc(&outputs[rank], 2 * ELEMENTS) == ncclSuccess,
                "an allocation");
    dl_iterate_phdr(note_cuda, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);

    printf("allreduce %d\n", count_steps(allreduce));
    printf("alltoall %d\n", count_steps(alltoall));
    for (int rank = 0; rank < RANKS; rank++)
        require(ncclCommDestroy(comms[rank]) == ncclSuccess, "ncclCommDestroy");
    return 0;
}
