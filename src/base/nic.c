#include "src/base/nic.h"

#include "src/base/span.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct nic_label nic_show(const struct nic *nic)
{
    struct nic_label label = {""};
    text_append(label.text, sizeof label, nic->port ? "%s:%u" : "%s", nic->name, nic->port);
    return label;
}

uint32_t nic_megabits(const struct nic *nic)
{
    enum { ASSUMED_MEGABITS = 10000 };
    return nic->megabits ? nic->megabits : ASSUMED_MEGABITS;
}

static bool is_bus_id(const char *text)
{
    int length = 0;
    return sscanf(text, "%*x:%*2x:%*2x.%*1x%n", &length) == 0 && length > 0 && !text[length] &&
           length < BUS_ID_BYTES;
}

/* The last PCI address on the device's path, since virtio puts a device of its own below that. */
void nic_locate(struct nic *nic, const char *folder)
{
    char link[PATH_MAX], path[PATH_MAX], *rest = path;
    snprintf(link, sizeof link, "%s/device", folder);
    if (!realpath(link, path))
        return;
    for (const char *part; (part = strsep(&rest, "/"));)
        if (is_bus_id(part))
            memcpy(nic->bus_id, part, strlen(part) + 1);
}
