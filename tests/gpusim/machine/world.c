#include "tests/gpusim/machine/world.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sysexits.h>
#include <unistd.h>

static struct world *attached;
static int file = -1;
static uint8_t *engine_state, *memory, *shadow;

static void *map_part(uint64_t offset, uint64_t size)
{
    void *part =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, (off_t)offset);
    if (part == MAP_FAILED)
        gpusim_fatal("cannot map %llu GiB of sparse memory: %s. Lift `ulimit -v`.",
                     (unsigned long long)(size >> 30), strerror(errno));
    /* A core dump would fill in every hole. */
    madvise(part, size, MADV_DONTDUMP);
    return part;
}

struct world *world_create(const struct model *model, const struct settings *settings, int *fd)
{
    file = memfd_create("gpusim", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, WORLD_FILE_BYTES) != 0)
        gpusim_fatal("cannot make the machine's memory: %s", strerror(errno));
    struct world *made = map_part(0, sizeof *made);
    made->layout = sizeof *made;
    made->model = *model;
    made->settings = *settings;
    made->settings.engine.confidential = model->confidential != CC_OFF;

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&made->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    *fd = file;
    return made;
}

static void attach(void)
{
    const char *path = getenv(WORLD_VARIABLE);
    if (!path)
        gpusim_fatal("there is no simulated machine. Start this program with tests/gpusim/run.");
    file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        gpusim_fatal("cannot reach the simulated machine at %s: %s. Has its run ended?", path,
                     strerror(errno));
    struct world *found = map_part(0, sizeof *found);
    if (found->layout != sizeof *found)
        gpusim_fatal("`run` and the simulated driver come from different builds. Run make.");
    attached = found;

    const struct gpusim_options *options = &found->settings.engine;
    engine_state = map_part(WORLD_ENGINE_OFFSET, GPUSIM_ENGINE_STATE_BYTES);
    memory = map_part(WORLD_MEMORY_OFFSET, WORLD_MEMORY_BYTES);
    if (options->races || options->stats || options->hostile)
        shadow = map_part(WORLD_SHADOW_OFFSET, WORLD_MEMORY_BYTES * GPUSIM_SHADOW_SCALE);
}

struct world *world(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
    return attached;
}

uint8_t *world_memory(void)
{
    world();
    return memory;
}

uint8_t *world_shadow(void)
{
    world();
    return shadow;
}

int world_file(void)
{
    world();
    return file;
}

int world_reopen(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", world_file());
    return open(path, O_RDWR | O_CLOEXEC);
}

void world_lock(void)
{
    if (pthread_mutex_lock(&world()->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&attached->lock);
}

void world_unlock(void)
{
    pthread_mutex_unlock(&attached->lock);
}

const struct gpusim_options *gpusim_options(void)
{
    return &world()->settings.engine;
}

int gpusim_gpu_count(void)
{
    return world()->model.hosts * world()->model.gpus;
}

void *gpusim_engine_state(void)
{
    world();
    return engine_state;
}

uint64_t gpusim_mapping_epoch(void)
{
    return atomic_load_explicit(&attached->mapping_epoch, memory_order_acquire);
}

void gpusim_write_stats(const char *line)
{
    const char *path = world()->settings.stats_path;
    int stats = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    /* One write to a file in append mode keeps the lines of different processes whole. */
    char *text;
    int length = asprintf(&text, "%s\n", line);
    if (stats < 0 || length < 0 || write(stats, text, length) != length)
        gpusim_fatal("cannot write to %s: %s", path, strerror(errno));
    free(text);
    close(stats);
}

void gpusim_fatal(const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);

    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    dprintf(STDERR_FILENO, "gpusim: %s\n", length < 0 ? format : message);
    if (attached)
        attached->stopped_processes++;
    if (getenv("GPUSIM_ABORT"))
        abort();
    _exit(EX_SOFTWARE);
}
