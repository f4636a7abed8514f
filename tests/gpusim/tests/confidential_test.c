/* What Confidential Computing changes. */
#include "tests/gpusim/nvml/nvml.h"
#include "tests/gpusim/tests/harness.h"

#include <stdlib.h>

#define PPCIE .machine = "hgx-h100-ppcie"
#define B200_CC .machine = "hgx-b200-cc"

static void check_mode(unsigned feature, unsigned multi_gpu)
{
    struct nvml_confidential settings = {.version = 0x01000014};
    struct nvml_confidential_state state;
    CHECK(nvmlInit() == NVML_SUCCESS);
    CHECK(nvmlSystemGetConfComputeSettings(&settings) == NVML_SUCCESS);
    CHECK(nvmlSystemGetConfComputeState(&state) == NVML_SUCCESS);
    CHECK(settings.feature == feature && state.feature == feature);
    CHECK(settings.multi_gpu == multi_gpu);
}

SCENARIO(confidential, protected_pcie_reports_the_feature_as_off, PPCIE)
{
    check_mode(0, 1);
}

SCENARIO(confidential, blackwell_reports_encrypted_nvlink, B200_CC)
{
    check_mode(1, 2);
}

SCENARIO(confidential, plain_blackwell_reports_nothing, .machine = "hgx-b200")
{
    check_mode(0, 0);
}

static int attribute(CUdevice_attribute name)
{
    int value;
    OK(cuDeviceGetAttribute(&value, name, 0));
    return value;
}

SCENARIO(confidential, features_are_absent, B200_CC)
{
    static char page[4096];
    CUmemGenericAllocationHandle group;
    CHECK(!attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED));
    CHECK(!attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED));
    CHECK(!attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED));
    GIVES(801, cuMulticastCreate(&group, &(CUmulticastObjectProp){2, GRANULE, 0, 0}));
    GIVES(801, cuMemHostRegister(page, sizeof page, 0));
    GIVES(801, cuMemHostUnregister(page));
}

SCENARIO(confidential, pinned_memory_is_managed, PPCIE)
{
    unsigned managed, type;
    volatile uint32_t *pinned = new_host_word();
    OK(cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, (CUdeviceptr)pinned));
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pinned));
    CHECK(managed && type != CU_MEMORYTYPE_HOST);
    GIVES(801, cuStreamWriteValue32(NULL, (CUdeviceptr)pinned, 1, 0));
    launch(kernel("store"), NULL, (CUdeviceptr)pinned, 7);
    OK(cuCtxSynchronize());
    CHECK(*pinned == 7);
}

static void copy_behind_a_waiting_kernel(void)
{
    volatile uint32_t *flag = new_host_word(), *source = new_host_word();
    CUdeviceptr word = new_word();
    CUstream stream = new_stream();
    launch(kernel("await"), stream, (CUdeviceptr)flag, 1);
    OK(cuMemcpyHtoDAsync(word, (void *)source, sizeof *source, stream));
    *flag = 1;
    OK(cuStreamSynchronize(stream));
}

STOPS(confidential, a_host_copy_blocks, "cuMemcpyHtoDAsync", B200_CC,
      .settings.deadlock_seconds = 0.3)
{
    copy_behind_a_waiting_kernel();
}

SCENARIO(confidential, elsewhere_it_does_not, .machine = "hgx-b200")
{
    copy_behind_a_waiting_kernel();
}

static void offer_granule(int socket)
{
    int fd;
    use_device(1);
    OK(cuMemExportToShareableHandle(&fd, new_granule(1), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                    0));
    send_bytes(socket, "", 1, fd);
}

STOPS(confidential, a_host_copy_with_a_hidden_gpu, "cannot see", PPCIE, .uninitialised = true)
{
    char unused;
    CUmemGenericAllocationHandle handle;
    intptr_t fd = receive_bytes(start_peer(offer_granule), &unused, 1);
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    use_device(0);
    OK(cuMemImportFromShareableHandle(&handle, (void *)fd,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    CUdeviceptr address = map_granule(handle);
    grant(address, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    read_word(address);
}

SCENARIO(confidential, event_times_are_noise, PPCIE)
{
    CUevent start = new_event(), end = new_event();
    OK(cuEventRecord(start, NULL));
    OK(cuEventRecord(end, NULL));
    OK(cuCtxSynchronize());
    int negative = 0;
    for (int i = 0; i < 32; i++) {
        float milliseconds;
        OK(cuEventElapsedTime(&milliseconds, start, end));
        negative += milliseconds < 0;
    }
    CHECK(negative > 0 && negative < 32);
}

SCENARIO(confidential, host_copies_are_counted, B200_CC)
{
    uint32_t value = 0;
    CUdeviceptr from = new_word(), to = new_word();
    OK(cuMemcpyHtoDAsync(from, &value, sizeof value, NULL));
    OK(cuMemcpyDtoD(to, from, sizeof value));
    OK(cuMemcpy((CUdeviceptr)&value, to, sizeof value));
    CHECK(world()->records[0].host_copies == 2);
}
