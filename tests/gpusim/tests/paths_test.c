/* Paths between GPUs that are absent or broken, and shared host memory in their place. */
#include "tests/gpusim/nvml/nvml.h"
#include "tests/gpusim/tests/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#define PCIE .machine = "pcie"
#define NO_P2P .machine = "pcie-no-p2p"

enum { PAGE = 4096 };

/* Leaves GPU 1 current, with access to a word on GPU 0. */
static CUdeviceptr peer_word(void)
{
    CUcontext owner = use_device(0);
    CUdeviceptr word = new_word();
    use_device(1);
    OK(cuCtxEnablePeerAccess(owner, 0));
    return word;
}

SCENARIO(paths, pcie_has_peer_access_and_no_nvlink, PCIE)
{
    int atomics, active;
    nvml_device device;
    CUdeviceptr word = peer_word();
    launch(kernel("store"), NULL, word, 7);
    CHECK(read_word(word) == 7);
    OK(cuDeviceGetP2PAttribute(&atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 1, 0));
    CHECK(!atomics && !nvmlInit() && !nvmlDeviceGetHandleByIndex(0, &device));
    CHECK(nvmlDeviceGetNvLinkState(device, 0, &active) == NVML_NOT_SUPPORTED);
}

STOPS(paths, an_atomic_over_pcie, "no native atomics on a peer's memory", PCIE)
{
    CUdeviceptr word = peer_word();
    launch(kernel("meet"), NULL, word, 1);
    cuCtxSynchronize();
}

STOPS(paths, an_atomic_on_host_memory, "no native atomics on host memory")
{
    launch(kernel("meet"), NULL, (CUdeviceptr)new_host_word(), 1);
    cuCtxSynchronize();
}

SCENARIO(paths, no_peer_access, NO_P2P)
{
    int can;
    CUcontext peer = use_device(1);
    use_device(0);
    OK(cuDeviceCanAccessPeer(&can, 0, 1));
    CHECK(!can);
    GIVES(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, cuCtxEnablePeerAccess(peer, 0));
    CUdeviceptr address = map_granule(new_granule(0));
    grant(address, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    CUmemAccessDesc right = {{CU_MEM_LOCATION_TYPE_DEVICE, 1}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    GIVES(CUDA_ERROR_INVALID_DEVICE, cuMemSetAccess(address, GRANULE, &right, 1));
}

static void open_on_both_gpus(int socket)
{
    CUipcMemHandle handle;
    CUdeviceptr address;
    receive_bytes(socket, &handle, sizeof handle);
    use_device(1);
    GIVES(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
          cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    use_device(0);
    OK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
}

SCENARIO(paths, ipc_needs_peer_access, NO_P2P, .uninitialised = true)
{
    CUipcMemHandle handle;
    int socket = start_peer(open_on_both_gpus);
    use_device(0);
    OK(cuIpcGetMemHandle(&handle, new_word()));
    send_bytes(socket, &handle, sizeof handle, -1);
    finish_peer();
}

SCENARIO(paths, sharing_can_be_absent, .machine = "hgx-h100-ppcie", .no_vmm_export = true)
{
    CUipcMemHandle ipc;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuIpcGetMemHandle(&ipc, new_word()));
    OK(cuMemCreate(&handle, GRANULE, &properties, 0));
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuMemCreate(&handle, GRANULE, &properties, 0));
}

SCENARIO(paths, a_broken_path_drops_writes, .first_gpu_deaf = true)
{
    CUdeviceptr deaf = peer_word(), sound = new_word();
    launch(kernel("store"), NULL, sound, 7);
    launch(kernel("store"), NULL, deaf, 7);
    launch(kernel("meet"), NULL, deaf, 0);
    OK(cuStreamWriteValue32(NULL, deaf, 7, 0));
    OK(cuMemcpyDtoD(deaf, sound, sizeof(uint32_t)));
    CHECK(read_word(deaf) == 0);

    CUcontext other = use_device(1);
    use_device(0);
    OK(cuCtxEnablePeerAccess(other, 0));
    launch(kernel("store"), NULL, deaf, 8);
    launch(kernel("store"), NULL, sound, 9);
    CHECK(read_word(deaf) == 8 && read_word(sound) == 9);
}

static int shared_file;

/* Gives the file's last page, having mapped the file from `first_page` on. */
static CUdeviceptr register_last_page(CUdevice device, size_t first_page)
{
    size_t size = (3 - first_page) * PAGE;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file,
                       (off_t)(first_page * PAGE));
    CUdeviceptr address;
    use_device(device);
    OK(cuMemHostRegister(pages + size - PAGE, PAGE, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(&address, pages + size - PAGE, 0));
    return address;
}

/* The host hears nothing of the kernel's end, which would order it with all later ones. */
static void add_unobserved(CUdeviceptr word, uint32_t sum)
{
    launch(kernel("add"), NULL, word, 1);
    while (*(volatile uint32_t *)word != sum)
        usleep(1000);
}

static void add_second(int socket)
{
    char go;
    receive_bytes(socket, &go, 1);
    add_unobserved(register_last_page(1, 1), 2);
}

static void add_in_two_processes(bool ordered)
{
    shared_file = memfd_create("shared", 0);
    CHECK(ftruncate(shared_file, 3 * PAGE) == 0);
    int socket = start_peer(add_second);
    add_unobserved(register_last_page(0, 0), 1);
    if (ordered)
        OK(cuCtxSynchronize());
    send_bytes(socket, "", 1, -1);
    finish_peer();
}

SCENARIO(paths, processes_share_host_memory, NO_P2P, .settings.engine.races = true,
         .uninitialised = true)
{
    add_in_two_processes(true);
}

STOPS(paths, and_race_in_it, "data race", NO_P2P, .settings.engine.races = true,
      .uninitialised = true)
{
    add_in_two_processes(false);
}
