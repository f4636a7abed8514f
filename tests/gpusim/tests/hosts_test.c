/* Several hosts, and the NVLink fabric between them. */
#include "tests/gpusim/machine/host.h"
#include "tests/gpusim/nvml/nvml.h"
#include "tests/gpusim/tests/harness.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define BY_FABRIC CU_MEM_HANDLE_TYPE_FABRIC
#define TWO_HOSTS .hosts = 2, .uninitialised = true
#define NVL72 .machine = "nvl72", .uninitialised = true

static void move_to(const char *host)
{
    setenv(HOST_VARIABLE, host, 1);
}

struct view {
    int devices;
    CUuuid uuid;
    char bus_id[16];
    char name[HOST_NAME_MAX];
    char nvml_uuid[MODEL_UUID_TEXT];
    struct nvml_fabric fabric;
};

/* Of the host's second GPU, on which CUDA and NVML must agree. */
static struct view look(void)
{
    struct view view = {.fabric.version = NVML_VERSION(struct nvml_fabric, 2)};
    nvml_device gpu, same;
    struct nvml_pci pci;
    unsigned count, index;
    use_device(1);
    OK(cuDeviceGetCount(&view.devices));
    OK(cuDeviceGetUuid(&view.uuid, 1));
    OK(cuDeviceGetPCIBusId(view.bus_id, sizeof view.bus_id, 1));
    CHECK(gethostname(view.name, sizeof view.name) == 0);
    CHECK(!nvmlInit_v2() && !nvmlDeviceGetCount_v2(&count) && (int)count == view.devices);
    CHECK(!nvmlDeviceGetHandleByPciBusId_v2(view.bus_id, &gpu));
    CHECK(!nvmlDeviceGetIndex(gpu, &index) && index == 1);
    CHECK(!nvmlDeviceGetPciInfo_v3(gpu, &pci) && strcmp(pci.short_bus_id, view.bus_id) == 0);
    CHECK(!nvmlDeviceGetUUID(gpu, view.nvml_uuid, sizeof view.nvml_uuid));
    CHECK(!nvmlDeviceGetHandleByUUID(view.nvml_uuid, &same) && same == gpu);
    CHECK(!nvmlDeviceGetGpuFabricInfoV(gpu, &view.fabric) && view.fabric.state == 3);
    return view;
}

static void tell_view(int socket)
{
    struct view view = look();
    send_bytes(socket, &view, sizeof view, -1);
}

static struct view view_from(const char *host)
{
    struct view view;
    move_to(host);
    receive_bytes(start_peer(tell_view), &view, sizeof view);
    finish_peer();
    return view;
}

static bool in_a_cluster(const struct view *view)
{
    static const uint8_t none[sizeof view->fabric.cluster_uuid];
    return memcmp(view->fabric.cluster_uuid, none, sizeof none) != 0;
}

SCENARIO(hosts, each_has_its_own_gpus_at_the_same_bus_ids, TWO_HOSTS)
{
    struct view far = view_from("1"), near = view_from("0");
    nvml_device gpu;
    CHECK(near.devices == 8 && far.devices == 8 && strcmp(near.bus_id, far.bus_id) == 0);
    CHECK(memcmp(&near.uuid, &far.uuid, sizeof far.uuid) != 0 && strcmp(near.name, far.name) != 0);
    CHECK(!nvmlInit_v2() && nvmlDeviceGetHandleByUUID(far.nvml_uuid, &gpu) == NVML_NOT_FOUND);
    CHECK(!in_a_cluster(&far));
}

SCENARIO(hosts, visible_devices_count_within_the_host, TWO_HOSTS)
{
    CUuuid uuid;
    struct view far = view_from("1");
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    use_device(0);
    OK(cuDeviceGetUuid(&uuid, 0));
    CHECK(memcmp(&uuid, &far.uuid, sizeof uuid) == 0);
}

STOPS(hosts, a_host_that_does_not_exist, "the last host is 1", TWO_HOSTS)
{
    move_to("2");
    cuInit(0);
}

static bool reaches(const char *host, struct sockaddr_un *address, socklen_t length)
{
    int sender = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(sender >= 0);
    struct msghdr message = {.msg_name = address, .msg_namelen = length};
    move_to(host);
    int successes = (sendto(sender, "", 0, 0, (struct sockaddr *)address, length) == 0) +
                    (sendmsg(sender, &message, 0) == 0) +
                    (connect(sender, (struct sockaddr *)address, length) == 0);
    CHECK(successes == 3 || (successes == 0 && errno == ECONNREFUSED));
    return successes;
}

static int bind_on(const char *host, struct sockaddr_un *address, socklen_t length)
{
    int bound = socket(AF_UNIX, SOCK_DGRAM, 0);
    move_to(host);
    CHECK(bound >= 0 && bind(bound, (struct sockaddr *)address, length) == 0);
    return bound;
}

SCENARIO(hosts, abstract_sockets_are_private, .uninitialised = true)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    socklen_t length = sizeof address;
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gpusim-test-%d", getpid());
    bind_on("1", &address, length);
    CHECK(reaches("1", &address, length));
    CHECK(!reaches("0", &address, length) && !reaches("2", &address, length));
    bind_on("0", &address, length);
    CHECK(reaches("0", &address, length) && !reaches("2", &address, length));

    int unnamed = bind_on("1", &address, sizeof(sa_family_t));
    CHECK(getsockname(unnamed, (struct sockaddr *)&address, &length) == 0);
    CHECK(reaches("1", &address, length) && !reaches("2", &address, length));
}

static void offer_local_handles(int socket)
{
    CUipcMemHandle handle;
    int descriptor;
    move_to("1");
    use_device(0);
    OK(cuIpcGetMemHandle(&handle, new_word()));
    OK(cuMemExportToShareableHandle(&descriptor, new_granule(0), BY_DESCRIPTOR, 0));
    send_bytes(socket, &handle, sizeof handle, descriptor);
    pause();
}

STOPS(hosts, descriptors_and_legacy_ipc_stay_on_their_host, "cannot have come from host 1", NVL72)
{
    CUipcMemHandle legacy;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    int descriptor = receive_bytes(start_peer(offer_local_handles), &legacy, sizeof legacy);
    use_device(0);
    GIVES(CUDA_ERROR_INVALID_HANDLE,
          cuIpcOpenMemHandle(&address, legacy, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor, BY_DESCRIPTOR);
}

static CUresult create_for_fabric(CUmemGenericAllocationHandle *handle)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = BY_FABRIC,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    return cuMemCreate(handle, GRANULE, &properties, 0);
}

static CUdeviceptr map_here(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr address = map_granule(handle);
    grant(address, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return address;
}

static void send_handle(int socket, CUmemGenericAllocationHandle handle)
{
    CUmemFabricHandle bytes;
    OK(cuMemExportToShareableHandle(&bytes, handle, BY_FABRIC, 0));
    send_bytes(socket, &bytes, sizeof bytes, -1);
}

static CUresult receive_handle(int socket, CUmemGenericAllocationHandle *handle)
{
    CUmemFabricHandle bytes;
    receive_bytes(socket, &bytes, sizeof bytes);
    return cuMemImportFromShareableHandle(handle, &bytes, BY_FABRIC);
}

static void offer_memory(int socket)
{
    CUmemGenericAllocationHandle memory;
    move_to("17");
    use_device(0);
    OK(create_for_fabric(&memory));
    CUdeviceptr word = map_here(memory);
    send_handle(socket, memory);
    launch(kernel("await"), NULL, word, 5);
    CHECK(read_word(word) == 5);
}

static CUresult import_from_last_host(CUmemGenericAllocationHandle *memory)
{
    int socket = start_peer(offer_memory);
    use_device(0);
    return receive_handle(socket, memory);
}

SCENARIO(fabric, a_store_reaches_another_host, NVL72)
{
    CUmemGenericAllocationHandle memory;
    OK(import_from_last_host(&memory));
    launch(kernel("store"), NULL, map_here(memory), 5);
    finish_peer();
}

SCENARIO(fabric, importing_needs_imex, NVL72, .no_imex = true)
{
    CUmemGenericAllocationHandle memory;
    GIVES(CUDA_ERROR_NOT_PERMITTED, import_from_last_host(&memory));
}

SCENARIO(fabric, cliques_share_a_cluster_but_no_memory, NVL72, .cliques = 2)
{
    struct view last = view_from("17"), ninth = view_from("8"), first = view_from("0");
    CUmemGenericAllocationHandle memory;
    CHECK(first.devices == 4 && in_a_cluster(&first));
    CHECK(memcmp(first.fabric.cluster_uuid, last.fabric.cluster_uuid, MODEL_UUID_BYTES) == 0);
    CHECK(first.fabric.clique == ninth.fabric.clique && first.fabric.clique != last.fabric.clique);
    GIVES(CUDA_ERROR_NOT_SUPPORTED, import_from_last_host(&memory));
}

SCENARIO(fabric, a_handle_does_not_keep_its_memory, .machine = "nvl72")
{
    CUmemGenericAllocationHandle memory;
    CUmemFabricHandle bytes;
    OK(create_for_fabric(&memory));
    OK(cuMemExportToShareableHandle(&bytes, memory, BY_FABRIC, 0));
    OK(cuMemRelease(memory));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemImportFromShareableHandle(&memory, &bytes, BY_FABRIC));
}

SCENARIO(fabric, a_single_box_has_none)
{
    int supported;
    CUmemGenericAllocationHandle memory;
    OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, 0));
    CHECK(!supported);
    GIVES(CUDA_ERROR_NOT_SUPPORTED, create_for_fabric(&memory));
}

static CUdeviceptr join_and_bind(CUmemGenericAllocationHandle group)
{
    CUmemGenericAllocationHandle memory;
    OK(create_for_fabric(&memory));
    OK(cuMulticastAddDevice(group, 0));
    OK(cuMulticastBindMem(group, 0, memory, 0, GRANULE, 0));
    return map_here(memory);
}

static void join_and_await(int socket)
{
    CUmemGenericAllocationHandle group;
    move_to("1");
    use_device(0);
    OK(receive_handle(socket, &group));
    CUdeviceptr word = join_and_bind(group);
    send_bytes(socket, "", 1, -1);
    launch(kernel("await"), NULL, word, 5);
    CHECK(read_word(word) == 5);
}

SCENARIO(fabric, multicast_spans_hosts, NVL72)
{
    char bound;
    CUmemGenericAllocationHandle group;
    int socket = start_peer(join_and_await);
    use_device(0);
    OK(cuMulticastCreate(&group, &(CUmulticastObjectProp){2, GRANULE, BY_FABRIC, 0}));
    send_handle(socket, group);
    join_and_bind(group);
    receive_bytes(socket, &bound, 1);
    launch(kernel("broadcast"), NULL, map_here(group), 5);
    finish_peer();
}
