#include "transports/network/verbs/device.h"

#include "src/base/log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static LIST_HEAD(, device) open_devices;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static enum status open_context(const char *name, struct ibv_context **context)
{
    struct ibv_device **list = verbs.get_device_list(NULL), **found = list;
    if (!list)
        return fail(STATUS_SYSTEM, "ibv_get_device_list failed for %s: %m. %s", name,
                    verbs_advice(errno));
    while (*found && strcmp((*found)->name, name) != 0)
        found++;

    *context = *found ? verbs.open_device(*found) : NULL;
    enum status status = STATUS_OK;
    if (*context)
        fcntl((*context)->async_fd, F_SETFL, O_NONBLOCK);
    else if (*found)
        status =
            fail(STATUS_SYSTEM, "ibv_open_device failed on %s: %m. %s", name, verbs_advice(errno));
    else
        status = fail(STATUS_SYSTEM, "The verbs device %s has gone. See `dmesg`.", name);
    verbs.free_device_list(list);
    return status;
}

static enum status find_or_open(const char *name, struct device **found)
{
    struct device *device;
    LIST_FOREACH (device, &open_devices, among_open) {
        /* A context is of no use after a fork or a fatal event. */
        if (strcmp(device->context->device->name, name) == 0 && device->process == getpid() &&
            !alarm_cause(&device->alarm)) {
            device->users++;
            *found = device;
            return STATUS_OK;
        }
    }

    struct ibv_context *context;
    TRY(open_context(name, &context));
    device = malloc(sizeof *device);
    if (!device) {
        verbs.close_device(context);
        return fail_out_of_memory();
    }
    *device = (struct device){.context = context, .users = 1, .process = getpid()};
    LIST_INSERT_HEAD(&open_devices, device, among_open);
    *found = device;
    return STATUS_OK;
}

enum status device_acquire(const char *name, struct device **device)
{
    TRY(verbs_load());
    pthread_mutex_lock(&lock);
    enum status status = find_or_open(name, device);
    pthread_mutex_unlock(&lock);
    return status;
}

void device_release(struct device *device)
{
    pthread_mutex_lock(&lock);
    if (--device->users == 0) {
        LIST_REMOVE(device, among_open);
        verbs.close_device(device->context);
        free(device);
    }
    pthread_mutex_unlock(&lock);
}

static void take_event(struct device *device, const struct ibv_async_event *event)
{
    struct alarm *alarm = NULL;
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL: alarm = &device->alarm; break;
    case IBV_EVENT_CQ_ERR: alarm = event->element.cq->cq_context; break;
    case IBV_EVENT_SRQ_ERR: alarm = event->element.srq->srq_context; break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: alarm = event->element.qp->qp_context; break;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        atomic_store(&((struct alarm *)event->element.qp->qp_context)->drained, true);
        break;
    case IBV_EVENT_PORT_ERR:
        log_line(LOG_WARNING, "%s:%d went down. Its links move to other NICs, or wait for it.",
                 device->context->device->name, event->element.port_num);
        atomic_fetch_add(&device->changes, 1);
        break;
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_GID_CHANGE: atomic_fetch_add(&device->changes, 1); break;
    default: break;
    }
    if (alarm)
        atomic_store(&alarm->event, (int)event->event_type + 1);
}

void device_take_events(struct device *device)
{
    struct ibv_async_event event;
    while (verbs.get_async_event(device->context, &event) == 0) {
        /* Destroying a queue waits for this acknowledgement, so until then its alarm exists. */
        take_event(device, &event);
        verbs.ack_async_event(&event);
    }
}

const char *alarm_cause(const struct alarm *alarm)
{
    int event = atomic_load(&alarm->event);
    return event ? verbs.event_type_str((enum ibv_event_type)(event - 1)) : NULL;
}

size_t device_read(const struct ibv_device *device, char *text, size_t capacity, const char *format,
                   ...)
{
    char path[PATH_MAX];
    int used = snprintf(path, sizeof path, "%s/", device->ibdev_path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + used, sizeof path - used, format, arguments);
    va_end(arguments);

    size_t length = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        ssize_t got = read(file, text, capacity - 1);
        length = got > 0 ? (size_t)got : 0;
        close(file);
    }
    text[length] = '\0';
    return length;
}
