/* The devices that VERBS_DOUBLE_DEVICES asks for, and their files in a stand-in for sysfs. */
#include "tests/verbs/double/double.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct device devices[MAX_DEVICES];
unsigned device_count;

uint16_t device_lid(const struct device *device, unsigned port)
{
    return device->is.roce ? 0 : 4 * (device - devices) + port;
}

static void set_gid(struct description *is, unsigned index, int version, const char *address)
{
    char mapped[64];
    snprintf(mapped, sizeof mapped, "%s%s", strchr(address, ':') ? "" : "::ffff:", address);
    REQUIRE(index < MAX_GIDS && inet_pton(AF_INET6, mapped, is->gids[index].value.raw) == 1,
            "cannot make %s the GID %u", address, index);
    is->gids[index].version = version;
}

static bool is_number(const char *trait, const char *name, unsigned *number)
{
    size_t length = strlen(name);
    if (strncmp(trait, name, length) != 0 || trait[length] != '=')
        return false;
    *number = strtoul(trait + length + 1, NULL, 0);
    return true;
}

static bool is_flag(const char *trait, const char *name, bool *flag)
{
    *flag |= strcmp(trait, name) == 0;
    return strcmp(trait, name) == 0;
}

static bool is_gid(const char *trait, struct description *is)
{
    char index[4], version, address[INET6_ADDRSTRLEN];
    if (sscanf(trait, "gid%3[0-9]=v%c/%45s", index, &version, address) != 3)
        return false;
    set_gid(is, strtoul(index, NULL, 10), version - '0', address);
    is->has_given_gids = true;
    return true;
}

static bool take_trait(const char *trait, struct description *is)
{
    return is_flag(trait, "roce", &is->roce) || is_flag(trait, "down", &is->down) ||
           is_flag(trait, "iwarp", &is->iwarp) || is_flag(trait, "nvlink", &is->manages_nvlink) ||
           is_flag(trait, "no-dmabuf", &is->no_dmabuf) ||
           is_flag(trait, "no-peermem", &is->no_peermem) || is_flag(trait, "grh", &is->needs_grh) ||
           is_flag(trait, "memlock", &is->counts_locked) || is_number(trait, "ports", &is->ports) ||
           is_number(trait, "rate", &is->rate) || is_number(trait, "mtu", &is->mtu) ||
           is_number(trait, "message", &is->max_message) ||
           is_number(trait, "subnet", &is->subnet) || is_number(trait, "flid", &is->floating_lid) ||
           sscanf(trait, "pci=%31s", is->bus_id) == 1 || is_gid(trait, is);
}

/* A RoCE table has a gap before the one entry that routers pass, which differs between devices. */
static void fill_gids(struct description *is, unsigned number)
{
    char address[64];
    snprintf(address, sizeof address, "fe80:0:0:%x::%x", is->subnet, number + 1);
    set_gid(is, 0, is->roce, address);
    if (is->roce) {
        set_gid(is, 1, 2, address);
        snprintf(address, sizeof address, "10.0.%u.1", number);
        set_gid(is, 4 + number % 4 * 2, 1, address);
        set_gid(is, 5 + number % 4 * 2, 2, address);
    } else if (is->floating_lid) {
        snprintf(address, sizeof address, "fec0:0:%x:%x::%x", is->floating_lid, is->subnet,
                 number + 1);
        set_gid(is, 1, 0, address);
    }
}

/* Makes the directories on the way. */
__attribute__((format(printf, 2, 3))) static void write_file(const char *text, const char *format,
                                                             ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    for (char *slash = path + strlen(double_directory()); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s: %m", path);
}

static void write_gid_type(const struct device *device, unsigned port, unsigned index)
{
    int version = device->is.gids[index].version;
    if (version)
        write_file(version == 2 ? "RoCE v2\n" : "IB/RoCE v1\n", "%s/ports/%u/gid_attrs/types/%u",
                   device->base.ibdev_path, port, index);
}

static void write_sysfs(struct device *device)
{
    static unsigned directories;
    const struct description *is = &device->is;
    char *top = device->base.ibdev_path, rate[32], link[PATH_MAX];
    snprintf(top, sizeof device->base.ibdev_path, "%s/%d-%u", double_directory(), getpid(),
             directories++);
    snprintf(rate, sizeof rate, "%u Gb/sec (4X)\n", is->rate);
    for (unsigned port = 1; port <= is->ports; port++) {
        write_file(rate, "%s/ports/%u/rate", top, port);
        for (unsigned index = 0; index < MAX_GIDS; index++)
            write_gid_type(device, port, index);
    }
    const char *parent = *is->bus_id ? is->bus_id : "virtual";
    write_file(is->manages_nvlink ? "ConnectX-7 SMDL=SW_MNG" : "ConnectX-7", "%s/%s/vpd", top,
               parent);
    snprintf(link, sizeof link, "%s/device", top);
    REQUIRE(symlink(parent, link) == 0 || errno == EEXIST, "cannot make %s: %m", link);
}

static void add_device(const char *name, struct description is)
{
    REQUIRE(device_count < MAX_DEVICES, "too many devices");
    if (!is.has_given_gids)
        fill_gids(&is, device_count);
    struct device *device = &devices[device_count];
    if (name)
        snprintf(device->base.name, sizeof device->base.name, "%s", name);
    else
        snprintf(device->base.name, sizeof device->base.name, "mlx5_%u", device_count);
    device->base.node_type = is.iwarp ? IBV_NODE_RNIC : IBV_NODE_CA;
    device->base.transport_type = is.iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
    device->is = is;
    write_sysfs(device);
    device_count++;
}

/* Each entry that routers pass goes two places on, in a table that begins with two others. */
void device_move_gids(struct device *device)
{
    enum { FIRST = 2 };
    struct description before = device->is;
    for (unsigned index = FIRST; before.roce && index < MAX_GIDS; index++) {
        unsigned to = FIRST + index % (MAX_GIDS - FIRST);
        device->is.gids[to] = before.gids[index];
        for (unsigned port = 1; port <= before.ports; port++)
            write_gid_type(device, port, to);
    }
    device_raise(device, IBV_EVENT_GID_CHANGE);
}

/* A name or a count, and then traits. */
static void add_devices(char *word)
{
    struct description is = {.ports = 1, .rate = 400, .mtu = 4096, .max_message = 1 << 30};
    char *name = strsep(&word, ","), *end;
    while (word) {
        const char *trait = strsep(&word, ",");
        REQUIRE(take_trait(trait, &is), "a device cannot be \"%s\"", trait);
    }
    unsigned count = strtoul(name, &end, 10);
    if (*end)
        add_device(name, is);
    while (!*end && count-- > 0)
        add_device(NULL, is);
}

void devices_describe(const char *text)
{
    char *words = strdup(text), *rest;
    REQUIRE(words, "out of memory");
    device_count = 0;
    for (char *word = strtok_r(words, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
        add_devices(word);
    free(words);
}
