#include "kernels/cuda/loader.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned holders;
static struct image *loaded;

void images_hold(void)
{
    pthread_mutex_lock(&lock);
    holders++;
    pthread_mutex_unlock(&lock);
}

static CUlibrary take_unheld(void)
{
    CUlibrary library = NULL;
    pthread_mutex_lock(&lock);
    if (holders == 0 && loaded) {
        library = loaded->library;
        loaded->library = NULL;
        loaded = loaded->next_loaded;
    }
    pthread_mutex_unlock(&lock);
    return library;
}

/* Unloading can wait for long, so the lock is not held meanwhile. */
void images_release(void)
{
    pthread_mutex_lock(&lock);
    holders--;
    pthread_mutex_unlock(&lock);
    for (CUlibrary library; (library = take_unheld());)
        driver.cuLibraryUnload(library);
}

static uint32_t kernel_count(const struct image *image)
{
    uint32_t count = 0;
    while (count < MAX_IMAGE_KERNELS && image->names[count])
        count++;
    return count;
}

static enum status open_library(struct image *image)
{
    CUlibrary library;
    TRY(CUDA(cuLibraryLoadData, &library, image->bytes, NULL, NULL, 0, NULL, NULL, 0));
    for (uint32_t i = 0; i < kernel_count(image); i++) {
        enum status status = CUDA(cuLibraryGetKernel, &image->kernels[i], library, image->names[i]);
        if (status != STATUS_OK) {
            driver.cuLibraryUnload(library);
            return status;
        }
    }
    pthread_mutex_lock(&lock);
    image->library = library;
    image->next_loaded = loaded;
    loaded = image;
    pthread_mutex_unlock(&lock);
    return STATUS_OK;
}

static bool is_open(const struct image *image)
{
    pthread_mutex_lock(&lock);
    bool open = image->library != NULL;
    pthread_mutex_unlock(&lock);
    return open;
}

/* Eager loading can wait for any GPU, and must hold up only those who load too. */
static enum status open_once(struct image *image)
{
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    if (is_open(image))
        return STATUS_OK;
    pthread_mutex_lock(&opening);
    enum status status = is_open(image) ? STATUS_OK : open_library(image);
    pthread_mutex_unlock(&opening);
    return status;
}

enum status image_load(struct image *image)
{
    TRY(open_once(image));
    for (uint32_t i = 0; i < kernel_count(image); i++) {
        CUfunction function;
        TRY(CUDA(cuKernelGetFunction, &function, image->kernels[i]));
        TRY(CUDA(cuFuncLoad, function));
    }
    return STATUS_OK;
}

enum status image_launch(const struct image *image, struct launch launch, struct venue venue)
{
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {launch.blocks,
                             1,
                             1,
                             launch.threads,
                             1,
                             1,
                             .hStream = venue.stream,
                             .attrs = &early,
                             .numAttrs = venue.early};
    void *parameters[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)launch.parameters,
                          CU_LAUNCH_PARAM_BUFFER_SIZE, &launch.bytes, CU_LAUNCH_PARAM_END};
    /* A kernel would run on whichever GPU has the stream. A function refuses any but its own. */
    CUfunction function = (CUfunction)image->kernels[launch.kernel];
    if (!venue.is_known)
        TRY(CUDA(cuKernelGetFunction, &function, image->kernels[launch.kernel]));
    return CUDA(cuLaunchKernelEx, &config, function, NULL, parameters);
}

enum status image_run(const struct image *image, struct launch launch)
{
    CUstream stream;
    TRY(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    enum status status = image_launch(image, launch, (struct venue){.stream = stream});
    if (status == STATUS_OK)
        status = CUDA(cuStreamSynchronize, stream);
    driver.cuStreamDestroy(stream);
    return status;
}
