#include "src/topo/nvml.h"

#include "src/base/span.h"

#include <dlfcn.h>
#include <pthread.h>

static int (*handle_by_uuid)(const char *uuid, void **device);
static int (*index_of_handle)(void *device, unsigned *index);

static void load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!init || init() != 0)
        return;
    handle_by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID");
    index_of_handle = dlsym(library, "nvmlDeviceGetIndex");
}

int nvml_index_of(const uint8_t *uuid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);

    char text[sizeof "GPU-00000000-0000-0000-0000-000000000000"] = "GPU";
    for (int i = 0; i < 16; i++)
        text_append(text, sizeof text, "%s%02x", i % 2 == 0 && i != 2 && i <= 10 ? "-" : "",
                    uuid[i]);
    void *device;
    unsigned index;
    if (!handle_by_uuid || !index_of_handle || handle_by_uuid(text, &device) != 0 ||
        index_of_handle(device, &index) != 0)
        return -1;
    return (int)index;
}
