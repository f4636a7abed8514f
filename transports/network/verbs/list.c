#include "transports/network/verbs/list.h"

#include "src/base/settings.h"
#include "src/base/span.h"
#include "transports/network/verbs/device.h"

#include <stdlib.h>
#include <string.h>

static const char is_down[] = "is down";

struct survey {
    char wanted[SETTING_TEXT_BYTES];
    struct nic *nics;
    uint32_t count;
    char refusals[FAILURE_BYTES - 200];
    bool only_faults; /* among the refusals: not the ports that were never meant to serve */
};

/* Whether a list such as "mlx5", "=mlx5_0:1,mlx5_1" or "^mlx5_2" admits a port. */
static bool admits(const char *list, const char *name, unsigned port)
{
    if (!*list)
        return true;
    struct span rest = span_of(list);
    bool excludes = span_skip(&rest, "^");
    bool exact = span_skip(&rest, "=");
    while (rest.start) {
        struct span tail = span_trim(span_take(&rest, ", \t"));
        struct span prefix = span_take(&tail, ":");
        if (prefix.length > 0 && strncmp(name, prefix.start, prefix.length) == 0 &&
            (!exact || name[prefix.length] == '\0') &&
            (!tail.start || tail.length == 0 || strtoul(tail.start, NULL, 10) == port))
            return !excludes;
    }
    return excludes;
}

/* The ConnectX bridges of HGX B200 boards look like any other, but for the mark by which NVIDIA's
 * Fabric Manager finds them. Only root may read it. */
static bool manages_nvlink(const struct ibv_device *device)
{
    static const char mark[] = "SW_MNG";
    char data[1024];
    size_t length = device_read(device, data, sizeof data, "device/vpd");
    errno = 0;
    return memmem(data, length, mark, strlen(mark)) != NULL;
}

static void add_port(struct survey *survey, const struct ibv_device *device, unsigned port)
{
    struct nic *nic = &survey->nics[survey->count++];
    char rate[64]; /* "400 Gb/sec (4X NDR)", which also covers speeds that our header does not */
    device_read(device, rate, sizeof rate, "ports/%u/rate", port);
    *nic = (struct nic){.port = port, .megabits = 1000 * strtoul(rate, NULL, 10)};
    snprintf(nic->name, sizeof nic->name, "%s", device->name);
    nic_locate(nic, device->ibdev_path);
}

/* Why a port cannot serve, or NULL. If a call failed, it sets errno. */
static const char *objection(const struct survey *survey, struct ibv_context *context,
                             const struct ibv_device_attr *limits, unsigned port)
{
    struct ibv_port_attr state = {0};
    if (!admits(survey->wanted, context->device->name, port))
        return "is left out";
    if (context->device->transport_type != IBV_TRANSPORT_IB)
        return "is neither InfiniBand nor RoCE";
    if (limits->max_srq == 0)
        return "has no shared receive queues";
    errno = verbs.query_port(context, port, (void *)&state);
    if (errno)
        return "fails ibv_query_port";
    if (state.state != IBV_PORT_ACTIVE)
        return is_down;
    if (state.link_layer != IBV_LINK_LAYER_ETHERNET && manages_nvlink(context->device))
        return "only manages NVLink";
    return NULL;
}

#define REFUSE(survey, format, ...)                                        \
    text_append((survey)->refusals, sizeof(survey)->refusals, "%s" format, \
                *(survey)->refusals ? ", " : "", __VA_ARGS__)

static void survey_device(struct survey *survey, struct ibv_device *device)
{
    struct ibv_context *context = verbs.open_device(device);
    if (!context) {
        REFUSE(survey, "%s fails ibv_open_device (%m)", device->name);
        return;
    }
    struct ibv_device_attr limits;
    errno = verbs.query_device(context, &limits);
    if (errno) {
        REFUSE(survey, "%s fails ibv_query_device (%m)", device->name);
        limits.phys_port_cnt = 0;
    }
    for (unsigned port = 1; port <= limits.phys_port_cnt && survey->count < MAX_NICS; port++) {
        errno = 0;
        const char *reason = objection(survey, context, &limits, port);
        if (reason && errno)
            REFUSE(survey, "%s:%u %s (%m)", device->name, port, reason);
        else if (!reason)
            add_port(survey, device, port);
        else if (reason == is_down || !survey->only_faults)
            REFUSE(survey, "%s:%u %s", device->name, port, reason);
    }
    verbs.close_device(context);
}

static enum status explain_none(const struct survey *survey)
{
    if (!*survey->refusals)
        return fail(STATUS_SYSTEM, "There is no verbs device. If the machine has one, install "
                                   "ibverbs-providers, and give containers /dev/infiniband.");
    if (*survey->wanted)
        return fail(STATUS_USAGE, "NCCL_IB_HCA is \"%.*s\", which matches no usable port: %s.",
                    SPAN_SHOWN(span_of(survey->wanted)), survey->refusals);
    return fail(STATUS_SYSTEM, "No verbs port is usable: %s. `ibv_devinfo` shows their state.",
                survey->refusals);
}

/* The library's order differs between machines that are alike. */
static int by_name(const void *left, const void *right)
{
    const struct nic *a = left, *b = right;
    int order = strverscmp(a->name, b->name);
    return order ? order : (int)a->port - (int)b->port;
}

static enum status survey_all(struct survey *survey)
{
    int64_t disabled;
    TRY(setting_read(SETTING_IB_DISABLE, &disabled));
    if (disabled)
        return fail(STATUS_USAGE, "NCCL_IB_DISABLE forbids verbs.");
    TRY(setting_read_text(SETTING_IB_HCA, survey->wanted));
    TRY(verbs_load());

    struct ibv_device **devices = verbs.get_device_list(NULL);
    if (!devices && errno != ENOSYS) /* which a kernel without RDMA gives */
        return fail(STATUS_SYSTEM, "ibv_get_device_list failed: %m. %s", verbs_advice(errno));
    if (devices) {
        for (struct ibv_device **each = devices; *each; each++)
            survey_device(survey, *each);
        verbs.free_device_list(devices);
    }
    return STATUS_OK;
}

void verbs_list_faults(char text[FAILURE_BYTES])
{
    struct nic nics[MAX_NICS];
    struct survey survey = {.nics = nics, .only_faults = true};
    snprintf(text, FAILURE_BYTES, "%s", survey_all(&survey) == STATUS_OK ? survey.refusals : "");
}

enum status verbs_list(struct nic nics[MAX_NICS], uint32_t *count)
{
    struct survey survey = {.nics = nics};
    TRY(survey_all(&survey));
    if (survey.count == 0)
        return explain_none(&survey);
    qsort(nics, survey.count, sizeof *nics, by_name);
    *count = survey.count;
    return STATUS_OK;
}
