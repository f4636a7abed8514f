/* Devices, contexts, entry points and injected failures. */
#include "tests/gpusim/tests/harness.h"

#include "tests/gpusim/nvml/nvml.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int attribute(CUdevice_attribute name, CUdevice device)
{
    int value;
    OK(cuDeviceGetAttribute(&value, name, device));
    return value;
}

static int device_count(void)
{
    int count;
    OK(cuDeviceGetCount(&count));
    return count;
}

static CUdevice current_device(void)
{
    CUdevice device;
    OK(cuCtxGetDevice(&device));
    return device;
}

SCENARIO(device, the_machine_has_eight_gpus_that_say_they_are_simulated)
{
    char name[64];
    CUdevice device;
    CHECK(device_count() == 8);
    OK(cuDeviceGetName(name, sizeof name, 7));
    CHECK(strcmp(strrchr(name, ' '), " (simulated)") == 0);
    CHECK(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) == 9);
    CHECK(attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 0) == 1);
    GIVES(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(&device, 8));
}

static unsigned machine_index(CUdevice device)
{
    char bus_id[16];
    nvml_device found;
    unsigned index;
    OK(cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
    CHECK(nvmlDeviceGetHandleByPciBusId_v2(bus_id, &found) == NVML_SUCCESS);
    CHECK(nvmlDeviceGetIndex(found, &index) == NVML_SUCCESS);
    return index;
}

SCENARIO(device, visible_devices_are_indices_or_uuids_up_to_a_bad_entry, .uninitialised = true)
{
    char list[128] = "6,";
    nvml_device third;
    unsigned count;
    CHECK(nvmlDeviceGetCount_v2(&count) == NVML_UNINITIALIZED);
    CHECK(nvmlInit_v2() == NVML_SUCCESS);
    CHECK(nvmlDeviceGetHandleByIndex_v2(3, &third) == NVML_SUCCESS);
    CHECK(nvmlDeviceGetUUID(third, list + 2, 96) == NVML_SUCCESS);
    strncat(list, ",GPU-11,8,0", sizeof list - strlen(list) - 1);
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
    OK(cuInit(0));
    CHECK(device_count() == 3);
    CHECK(machine_index(0) == 6 && machine_index(1) == 3 && machine_index(2) == 1);
    CHECK(nvmlDeviceGetCount_v2(&count) == NVML_SUCCESS && count == 8);
}

SCENARIO(device, an_empty_list_hides_every_device, .uninitialised = true)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    GIVES(CUDA_ERROR_NO_DEVICE, cuInit(0));
}

STOPS(device, an_unknown_attribute, "attribute 21 is not simulated")
{
    attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH, 0);
}

STOPS(device, a_call_before_init, "cuInit has not been called", .uninitialised = true)
{
    device_count();
}

static void count_devices(int socket)
{
    (void)socket;
    OK(cuInit(0));
    CHECK(device_count() == 8);
}

SCENARIO(device, a_child_forked_before_init_works, .uninitialised = true)
{
    int version;
    OK(cuDriverGetVersion(&version));
    start_peer(count_devices);
    finish_peer();
}

STOPS(device, a_child_forked_after_init, "forked after cuInit")
{
    start_peer(count_devices);
    finish_peer();
}

SCENARIO(context, contexts_form_a_stack)
{
    CUcontext other, popped;
    CUdevice device;
    OK(cuDevicePrimaryCtxRetain(&other, 3));
    OK(cuCtxPushCurrent(other));
    CHECK(current_device() == 3);
    OK(cuCtxPopCurrent(&popped));
    CHECK(popped == other && current_device() == 0);
    OK(cuCtxSetCurrent(NULL));
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuCtxGetDevice(&device));
}

static void *allocate_in_thread(void *unused)
{
    new_word();
    return unused;
}

STOPS(context, a_new_thread_has_none, "cuMemAlloc: this thread has no current context")
{
    pthread_t thread;
    pthread_create(&thread, NULL, allocate_in_thread, NULL);
    pthread_join(thread, NULL);
}

SCENARIO(context, refusals_can_be_error_codes, .settings.return_errors = true)
{
    CUdeviceptr address;
    OK(cuCtxSetCurrent(NULL));
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuMemAlloc(&address, 1));
}

STOPS(context, the_last_release_destroys_its_streams, "no stream, or one that was destroyed")
{
    CUstream stream = new_stream();
    OK(cuDevicePrimaryCtxRelease(0));
    use_device(0);
    cuStreamQuery(stream);
}

STOPS(context, a_released_context, "the context was destroyed or released")
{
    OK(cuDevicePrimaryCtxRelease(0));
    new_word();
}

static void *look_up(const char *name, int version, CUdriverProcAddressQueryResult wanted)
{
    void *address;
    CUdriverProcAddressQueryResult outcome;
    OK(cuGetProcAddress(name, &address, version, 0, &outcome));
    CHECK(outcome == wanted);
    return address;
}

SCENARIO(lookup, the_version_chooses_the_abi, .uninitialised = true)
{
    const char *name = "cuStreamGetCaptureInfo";
    CHECK(!look_up(name, 10000, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT));
    CHECK(look_up(name, 11020, 0) == dlsym(RTLD_DEFAULT, name));
    CHECK(look_up(name, 12020, 0) == dlsym(RTLD_DEFAULT, "cuStreamGetCaptureInfo_v2"));
    CHECK(look_up(name, 12080, 0) == dlsym(RTLD_DEFAULT, "cuStreamGetCaptureInfo_v3"));
}

STOPS(lookup, a_call_of_what_is_not_simulated, "cuArrayCreate: this function is not simulated")
{
    ((void (*)(void))look_up("cuArrayCreate", 12080, CU_GET_PROC_ADDRESS_SUCCESS))();
}

STOPS(lookup, a_function_that_the_toolkit_lacks, "cuFuture is not simulated")
{
    look_up("cuFuture", 12080, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

SCENARIO(fault, the_nth_call_fails_on_the_chosen_gpus, .uninitialised = true)
{
    setenv("GPUSIM_FAIL", "cuMemAlloc:call=2:gpu=1,2:error=802 cuEventCreate:call=2+", 1);
    CUdeviceptr address;
    CUevent event;
    for (CUdevice device = 0; device < 3; device++) {
        use_device(device);
        OK(cuMemAlloc(&address, 1));
        GIVES(device ? CUDA_ERROR_SYSTEM_NOT_READY : CUDA_SUCCESS, cuMemAlloc(&address, 1));
        OK(cuMemAlloc(&address, 1));
    }
    OK(cuEventCreate(&event, 0));
    GIVES(CUDA_ERROR_UNKNOWN, cuEventCreate(&event, 0));
    GIVES(CUDA_ERROR_UNKNOWN, cuEventCreate(&event, 0));
}

STOPS(fault, a_mistyped_rule, "no such function", .uninitialised = true)
{
    setenv("GPUSIM_FAIL", "cuMemAloc", 1);
    cuInit(0);
}
