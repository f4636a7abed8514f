#include "tests/gpusim/tests/harness.h"

#include "tests/gpusim/machine/host.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

enum { HANG_SECONDS = 120 };

#define KERNEL(name, body)                                              \
    ".visible .entry " name "(.param .u64 word, .param .u32 value) {\n" \
    ".reg .b64 %word; .reg .b32 %value, %seen; .reg .pred %again;\n"    \
    "ld.param.u64 %word, [word]; ld.param.u32 %value, [value];\n" body "ret; }\n"
#define SPIN                                             \
    "$spin: ld.acquire.sys.global.u32 %seen, [%word];\n" \
    "setp.lt.u32 %again, %seen, %value; @%again bra $spin;\n"

/* clang-format off */
static const char kernels[] =
    ".visible .global .align 4 .u32 answer = 42;\n"
    KERNEL("store", "st.release.sys.global.u32 [%word], %value;\n")
    KERNEL("add", "ld.global.u32 %seen, [%word]; add.u32 %seen, %seen, %value;\n"
                  "st.global.u32 [%word], %seen;\n")
    KERNEL("await", SPIN)
    KERNEL("meet", "red.release.sys.global.add.u32 [%word], 1;\n" SPIN)
    KERNEL("broadcast", "multimem.st.relaxed.sys.global.b32 [%word], %value;\n");
/* clang-format on */

void fail(const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    _exit(1);
}

void check_status(CUresult wanted, CUresult found, const char *file, int line, const char *text)
{
    if (found != wanted) {
        fprintf(stderr, "got status %d instead of %d\n", found, wanted);
        fail(file, line, text);
    }
}

static void make_machine(struct scenario *scenario)
{
    struct model model = scenario->machine ? *model_named(scenario->machine) : models[0];
    if (scenario->hosts)
        model.hosts = scenario->hosts;
    if (scenario->cliques)
        model.cliques = scenario->cliques;
    if (scenario->no_imex)
        model.imex = false;
    if (scenario->no_gpudirect)
        model.gpudirect = model.dmabuf = false;
    if (scenario->multiprocessors)
        model.multiprocessors = scenario->multiprocessors;
    if (scenario->capability)
        model.capability = scenario->capability;
    if (scenario->no_multicast)
        model.multicast_groups = 0;
    model.no_vmm_export = scenario->no_vmm_export;
    model.deaf[0] = scenario->first_gpu_deaf;
    if (scenario->settings.deadlock_seconds == 0)
        scenario->settings.deadlock_seconds = 30;
    int fd;
    char path[32];
    world_create(&model, &scenario->settings, &fd);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    setenv(WORLD_VARIABLE, path, 1);
    unsetenv(HOST_VARIABLE);
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_MODULE_LOADING");
    unsetenv("CUDA_LAUNCH_BLOCKING");
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
}

static pid_t fork_child(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(HANG_SECONDS);
    }
    return child;
}

void play(struct scenario scenario, void (*body)(void))
{
    make_machine(&scenario);
    int log = memfd_create("log", 0);
    pid_t child = fork_child();
    if (child == 0) {
        dup2(log, STDERR_FILENO);
        if (!scenario.uninitialised)
            use_device(0);
        body();
        _exit(0);
    }
    int status;
    char text[4096] = "";
    cr_assert(waitpid(child, &status, 0) == child && pread(log, text, sizeof text - 1, 0) >= 0);
    cr_assert(WIFEXITED(status), "ended by signal %d:\n%s", WTERMSIG(status), text);
    cr_assert_eq(WEXITSTATUS(status), scenario.stops_with ? EX_SOFTWARE : 0, "status %d:\n%s",
                 WEXITSTATUS(status), text);
    if (scenario.stops_with)
        cr_assert(strstr(text, scenario.stops_with), "'%s' is not in:\n%s", scenario.stops_with,
                  text);
}

int start_peer(void (*body)(int socket))
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    if (fork_child() == 0) {
        close(ends[0]);
        body(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    return ends[0];
}

void finish_peer(void)
{
    int status;
    CHECK(wait(&status) > 0 && WIFEXITED(status));
    if (status != 0)
        _exit(WEXITSTATUS(status));
}

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

void send_bytes(int socket, const void *bytes, size_t size, int fd)
{
    union control control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof control};
    CHECK(sendmsg(socket, &message, 0) == (ssize_t)size);
}

int receive_bytes(int socket, void *bytes, size_t size)
{
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    CHECK(recvmsg(socket, &message, 0) == (ssize_t)size);
    int fd = -1;
    if (message.msg_controllen > 0)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

CUcontext use_device(CUdevice device)
{
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

CUstream new_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    return event;
}

CUdeviceptr new_word(void)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, sizeof(uint32_t)));
    return address;
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t word;
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

volatile uint32_t *new_host_word(void)
{
    void *word;
    OK(cuMemHostAlloc(&word, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    return word;
}

CUmemGenericAllocationHandle new_granule(CUdevice device)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
    };
    CUmemGenericAllocationHandle handle;
    OK(cuMemCreate(&handle, GRANULE, &properties, 0));
    return handle;
}

CUdeviceptr map_granule(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, GRANULE, 0, 0, 0));
    OK(cuMemMap(address, GRANULE, 0, handle, 0));
    return address;
}

void grant(CUdeviceptr address, CUdevice device, CUmemAccess_flags access)
{
    CUmemAccessDesc right = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}, access};
    OK(cuMemSetAccess(address, GRANULE, &right, 1));
}

static const char *kernels_ptx(void)
{
    static _Thread_local char ptx[sizeof kernels + 64];
    /* A scenario that lowers the capability still gets the machine's usual code. */
    snprintf(ptx, sizeof ptx, ".version 8.2\n.target sm_%d\n.address_size 64\n%s",
             model_named(world()->model.name)->capability < 90 ? 80 : 90, kernels);
    return ptx;
}

CUmodule load_module(void)
{
    CUmodule module;
    OK(cuModuleLoadData(&module, kernels_ptx()));
    return module;
}

CUlibrary load_library(void)
{
    CUlibrary library;
    OK(cuLibraryLoadData(&library, kernels_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

CUfunction kernel(const char *name)
{
    CUfunction function;
    OK(cuModuleGetFunction(&function, load_module(), name));
    return function;
}

CUresult launch_blocks(CUfunction function, unsigned blocks, unsigned threads, CUstream stream,
                       CUdeviceptr address, uint32_t value)
{
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream,
                          (void *[]){&address, &value}, NULL);
}

void launch(CUfunction function, CUstream stream, CUdeviceptr address, uint32_t value)
{
    OK(launch_blocks(function, 1, 1, stream, address, value));
}
