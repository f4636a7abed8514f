/* Listing, opening and querying devices, and their asynchronous events. */
#include "tests/verbs/double/double.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port

static LIST_HEAD(, context) contexts;

struct ibv_device **ibv_get_device_list(int *count)
{
    LOCKED;
    const char *wanted = getenv("VERBS_DOUBLE_DEVICES");
    if (device_count == 0)
        devices_describe(wanted ? wanted : "2");
    orders_start();
    if (call_fails(__func__))
        return NULL;
    struct ibv_device **list = object_new((device_count + 1) * sizeof(struct ibv_device *));
    for (unsigned i = 0; i < device_count; i++) /* no order is promised */
        list[i] = &devices[device_count - 1 - i].base;
    if (count)
        *count = device_count;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    LOCKED;
    object_free(list);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    LOCKED;
    if (call_fails(__func__))
        return NULL;
    fabric_join();
    int events = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    if (events < 0)
        return NULL;
    struct context *context = object_new(sizeof *context);
    context->base = (struct ibv_context){
        .device = device,
        .ops = {.poll_cq = completions_poll,
                .post_srq_recv = receives_post,
                .post_send = pair_post},
        .async_fd = events,
        .num_comp_vectors = 1,
    };
    context->device = (struct device *)device;
    context->device->usage.contexts++;
    STAILQ_INIT(&context->events);
    LIST_INSERT_HEAD(&contexts, context, next);
    return &context->base;
}

int ibv_close_device(struct ibv_context *base)
{
    LOCKED;
    struct context *context = (struct context *)base;
    REQUIRE(context->children == 0, "a device is closed with %u objects", context->children);
    for (struct event *event; (event = STAILQ_FIRST(&context->events)); free(event))
        STAILQ_REMOVE_HEAD(&context->events, next);
    traffic_write(context->device);
    context->device->usage.contexts--;
    close(base->async_fd);
    LIST_REMOVE(context, next);
    object_free(context);
    return 0;
}

void contexts_forget(void)
{
    LIST_INIT(&contexts);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *limits)
{
    LOCKED;
    if (call_fails(__func__))
        return errno;
    *limits = (struct ibv_device_attr){
        .max_qp = MAX_PAIRS,
        .max_srq = MAX_PAIRS,
        .phys_port_cnt = ((struct device *)context->device)->is.ports,
    };
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *result)
{
    LOCKED;
    const struct device *device = (struct device *)context->device;
    if (call_fails(__func__))
        return errno;
    if (port < 1 || port > device->is.ports)
        return EINVAL;
    struct ibv_port_attr state = {
        .state = device->is.down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = __builtin_ctz(device->is.mtu / 128),
        .gid_tbl_len = MAX_GIDS,
        .max_msg_sz = device->is.max_message,
        .pkey_tbl_len = 1,
        .lid = device_lid(device, port),
        .link_layer = device->is.roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
        .flags = device->is.roce || device->is.needs_grh ? IBV_QPF_GRH_REQUIRED : 0,
    };
    memcpy(result, &state, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
    LOCKED;
    const struct device *device = (struct device *)context->device;
    REQUIRE(port >= 1 && port <= device->is.ports && index >= 0 && index < MAX_GIDS,
            "there is no GID %d of port %u", index, port);
    if (call_fails(__func__))
        return -1;
    *gid = device->is.gids[index].value;
    return 0;
}

void event_raise(struct ibv_context *base, struct ibv_async_event what)
{
    struct event *event = malloc(sizeof *event);
    REQUIRE(event, "out of memory");
    event->base = what;
    STAILQ_INSERT_TAIL(&((struct context *)base)->events, event, next);
    eventfd_write(base->async_fd, 1);
}

/* The real queues count acknowledged events in this field. These count the unacknowledged. */
static uint32_t *unacknowledged_of(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR: return &event->element.cq->async_events_completed;
    case IBV_EVENT_SRQ_ERR: return &event->element.srq->events_completed;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return &event->element.qp->events_completed;
    default: return NULL;
    }
}

void device_raise(struct device *device, enum ibv_event_type type)
{
    struct context *context;
    LIST_FOREACH (context, &contexts, next) {
        struct ibv_async_event event = {.element.port_num = 1, .event_type = type};
        if (type == IBV_EVENT_CQ_ERR)
            event.element.cq = context->newest_cq;
        else if (type == IBV_EVENT_SRQ_ERR)
            event.element.srq = context->newest_srq;
        else if (type == IBV_EVENT_QP_FATAL)
            event.element.qp = context->newest_qp;
        if (context->device == device && event.element.qp) /* else its queue has gone */
            event_raise(&context->base, event);
    }
}

int ibv_get_async_event(struct ibv_context *base, struct ibv_async_event *result)
{
    struct context *context = (struct context *)base;
    for (eventfd_t one; eventfd_read(base->async_fd, &one) == 0;) {
        LOCKED;
        struct event *event = STAILQ_FIRST(&context->events);
        if (!event) /* its queue has been destroyed */
            continue;
        STAILQ_REMOVE_HEAD(&context->events, next);
        *result = event->base;
        free(event);
        if (unacknowledged_of(result))
            ++*unacknowledged_of(result);
        return 0;
    }
    return -1;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    LOCKED;
    if (unacknowledged_of(event))
        --*unacknowledged_of(event);
}

void events_forget(struct ibv_context *base, const uint32_t *unacknowledged)
{
    struct context *context = (struct context *)base;
    for (struct event *event = STAILQ_FIRST(&context->events), *next; event; event = next) {
        next = STAILQ_NEXT(event, next);
        const uint32_t *of_event = unacknowledged_of(&event->base);
        if (of_event && of_event == unacknowledged) {
            STAILQ_REMOVE(&context->events, event, event, next);
            free(event);
        }
    }
    for (int naps = 0; *unacknowledged > 0; naps++) {
        REQUIRE(naps < 30000, "a queue is destroyed, and its event is never acknowledged");
        pthread_mutex_unlock(&double_lock);
        usleep(1000);
        pthread_mutex_lock(&double_lock);
    }
}

int ibv_fork_init(void)
{
    return 0;
}

const char *ibv_event_type_str(enum ibv_event_type event)
{
    switch (event) {
    case IBV_EVENT_DEVICE_FATAL: return "IBV_EVENT_DEVICE_FATAL";
    case IBV_EVENT_CQ_ERR: return "IBV_EVENT_CQ_ERR";
    case IBV_EVENT_SRQ_ERR: return "IBV_EVENT_SRQ_ERR";
    case IBV_EVENT_QP_FATAL: return "IBV_EVENT_QP_FATAL";
    case IBV_EVENT_QP_ACCESS_ERR: return "IBV_EVENT_QP_ACCESS_ERR";
    default: return "another event";
    }
}
