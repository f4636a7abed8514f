/* An open verbs device. All endpoints of a process share it, whatever their threads. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_DEVICE_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_DEVICE_H

#include "transports/network/verbs/library.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/types.h>

/* Where a fatal event is left for the owner of a queue, since any thread may receive it. Each
 * queue's context pointer is one of these. */
struct alarm {
    atomic_int event;    /* one more than an ibv_event_type, or 0 */
    atomic_bool drained; /* of a queue pair that has stopped: all its completions are there */
};

struct device {
    struct ibv_context *context;
    struct alarm alarm;
    atomic_uint changes; /* counts the events that may have changed a port's state or address */

    LIST_ENTRY(device) among_open;
    unsigned users;
    pid_t process;
};

enum status device_acquire(const char *name, struct device **device);
void device_release(struct device *device);

/* Acknowledges the asynchronous events that are waiting, and raises their alarms. */
void device_take_events(struct device *device);

/* The name of the event, or NULL if there was none. */
const char *alarm_cause(const struct alarm *alarm);

/* Reads the start of a file in the device's sysfs directory, and returns its length. The text is
 * empty if the file cannot be read. */
size_t device_read(const struct ibv_device *device, char *text, size_t capacity, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));

#endif
