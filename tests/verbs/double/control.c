/* Refusals, failures on request, and counts. */
#include "tests/verbs/double/double.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

pthread_mutex_t double_lock = PTHREAD_MUTEX_INITIALIZER;

static unsigned objects;
static char failing[64];
static int failing_error;
static unsigned calls_until_failure;

void double_unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&double_lock);
}

void refuse(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "verbs double: %s\n", text);
    abort();
}

const char *double_directory(void)
{
    const char *directory = getenv("VERBS_DOUBLE_DIR");
    REQUIRE(directory, "run this under tests/verbs/with-double");
    return directory;
}

void *object_new(size_t bytes)
{
    void *object = calloc(1, bytes);
    REQUIRE(object, "out of memory");
    objects++;
    return object;
}

void object_free(void *object)
{
    objects--;
    free(object);
}

bool call_fails(const char *function)
{
    if (calls_until_failure == 0 || strcmp(function, failing) != 0)
        return false;
    if (--calls_until_failure > 0)
        return false;
    errno = failing_error;
    return true;
}

void traffic_write(struct device *device)
{
    const char *path = getenv("VERBS_DOUBLE_COUNTS");
    struct traffic traffic = device->unwritten;
    device->unwritten = (struct traffic){0};
    if (!path || (traffic.writes == 0 && traffic.bytes_received == 0))
        return;
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    REQUIRE(file >= 0, "cannot append to %s: %m", path);
    dprintf(file,
            "{\"pid\": %d, \"device\": \"%s\", \"writes\": %" PRIu64 ", \"batches\": %" PRIu64
            ", \"completions\": %" PRIu64 ", \"flushes\": %" PRIu64 ", \"bytes_sent\": %" PRIu64
            ", \"bytes_from_host\": %" PRIu64 ", \"bytes_received\": %" PRIu64
            ", \"bytes_to_host\": %" PRIu64 "}\n",
            getpid(), device->base.name, traffic.writes, traffic.batches, traffic.completions,
            traffic.flushes, traffic.bytes_sent, traffic.bytes_from_host, traffic.bytes_received,
            traffic.bytes_to_host);
    close(file);
}

__attribute__((destructor)) static void write_remaining_traffic(void)
{
    LOCKED;
    for (unsigned i = 0; i < device_count; i++)
        traffic_write(&devices[i]);
}

struct device *device_named(const char *name)
{
    for (unsigned i = 0; i < device_count; i++)
        if (strcmp(devices[i].base.name, name) == 0)
            return &devices[i];
    refuse("there is no device %s", name);
}

static void describe(const char *text)
{
    LOCKED;
    devices_describe(text);
}

static void add_gpu(const struct toy_gpu *gpu)
{
    LOCKED;
    memory_add_gpu(gpu);
}

void call_plan_failure(const char *function, unsigned nth, int error)
{
    snprintf(failing, sizeof failing, "%s", function);
    calls_until_failure = nth;
    failing_error = error;
}

static void fail_call(const char *function, unsigned nth, int error)
{
    LOCKED;
    call_plan_failure(function, nth, error);
}

static bool has_failed(void)
{
    LOCKED;
    return calls_until_failure == 0;
}

static void raise_event(const char *device, enum ibv_event_type event)
{
    LOCKED;
    device_raise(device_named(device), event);
}

static void order(const char *lines)
{
    LOCKED;
    orders_give(lines);
}

static bool has_obeyed(void)
{
    LOCKED;
    return orders_are_done();
}

static void pause_nic(bool paused)
{
    LOCKED;
    fabric_pause(paused);
}

static struct usage usage(const char *device)
{
    LOCKED;
    return device_named(device)->usage;
}

static unsigned count_objects(void)
{
    LOCKED;
    return objects;
}

const struct control verbs_double = {
    describe, add_gpu,    fail_call, has_failed, raise_event,
    order,    has_obeyed, pause_nic, usage,      count_objects,
};
