/* Orders, one to a line, which change the NICs while they run. docs/testing.md lists them. They
 * come from the test's own process, or are appended to the file that VERBS_DOUBLE_ORDERS names. */
#include "tests/verbs/double/double.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { LOOK_MICROSECONDS = 3000, LINE_BYTES = 256, WORDS = 5 };

struct order {
    STAILQ_ENTRY(order) next;
    char line[LINE_BYTES];
};

static STAILQ_HEAD(, order) orders = STAILQ_HEAD_INITIALIZER(orders);
static int file = -1;
static off_t taken_bytes;
static bool has_thread;

/* What holds up the next order. */
static unsigned long packets_to_go;
static int64_t asleep_until_ms;

static int64_t clock_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000) + time.tv_nsec / 1000000;
}

static void set_down(struct device *device, bool down)
{
    if (device->is.down != down)
        device_raise(device, down ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE);
    device->is.down = down;
    device->is.mute &= down;
}

static void obey_for_device(const char *verb, struct device *device)
{
    if (strcmp(verb, "down") == 0 || strcmp(verb, "up") == 0)
        set_down(device, *verb == 'd');
    else if (strcmp(verb, "mute") == 0)
        device->is.mute = true;
    else if (strcmp(verb, "move-gid") == 0)
        device_move_gids(device);
    else if (strcmp(verb, "break-pair") == 0)
        device_raise(device, IBV_EVENT_QP_FATAL);
    else if (strcmp(verb, "reset") == 0)
        device_raise(device, IBV_EVENT_DEVICE_FATAL);
    else
        refuse("there is no order \"%s\"", verb);
}

static bool is_addressed(const char *whom)
{
    const char *host = getenv("NCCL_HOSTID") ? getenv("NCCL_HOSTID") : getenv("GPUSIM_HOST");
    if (strncmp(whom, "host=", 5) == 0)
        return host && strcmp(whom + 5, host) == 0;
    return strtol(whom + strlen("pid="), NULL, 10) == getpid();
}

static void obey(char *line)
{
    const char *all[WORDS + 1], **words = all;
    for (int i = 0; i <= WORDS; i++)
        all[i] = line ? strsep(&line, " ") : "";
    if (strchr(*all, '=')) {
        if (!is_addressed(*all))
            return;
        words++;
    }
    if (strcmp(words[0], "wait") == 0)
        packets_to_go = strtoul(words[1], NULL, 10);
    else if (strcmp(words[0], "sleep") == 0)
        asleep_until_ms = clock_ms() + strtol(words[1], NULL, 10);
    else if (strcmp(words[0], "fail") == 0)
        call_plan_failure(words[1], strtoul(words[2], NULL, 10), (int)strtol(words[3], NULL, 10));
    else if (*words[0])
        obey_for_device(words[0], device_named(words[1]));
}

static void follow(void)
{
    struct order *order;
    while ((order = STAILQ_FIRST(&orders)) && packets_to_go == 0 && clock_ms() >= asleep_until_ms) {
        STAILQ_REMOVE_HEAD(&orders, next);
        obey(order->line);
        free(order);
    }
}

static void enqueue(const char *line, size_t length)
{
    struct order *order = calloc(1, sizeof *order);
    REQUIRE(order && length < LINE_BYTES, "an order is too long");
    memcpy(order->line, line, length);
    STAILQ_INSERT_TAIL(&orders, order, next);
}

/* A line counts once it is whole. */
static void read_file(void)
{
    char line[LINE_BYTES], *end;
    for (ssize_t got;
         (got = pread(file, line, sizeof line, taken_bytes)) > 0 && (end = memchr(line, '\n', got));
         taken_bytes += end + 1 - line)
        enqueue(line, end - line);
}

static void *keep_looking(void *unused)
{
    for (;; usleep(LOOK_MICROSECONDS)) {
        LOCKED;
        read_file();
        follow();
    }
    return unused;
}

static void start_looking(void)
{
    if (!has_thread)
        thread_launch(keep_looking, NULL);
    has_thread = true;
    read_file();
    follow();
}

void orders_start(void)
{
    const char *path = getenv("VERBS_DOUBLE_ORDERS");
    if (!path)
        return;
    if (file < 0)
        file = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(file >= 0, "cannot read %s: %m", path);
    start_looking();
}

void orders_give(const char *lines)
{
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        length = strcspn(lines, "\n");
        enqueue(lines, length);
    }
    start_looking();
}

bool orders_are_done(void)
{
    return STAILQ_EMPTY(&orders);
}

void orders_count_packet(void)
{
    packets_to_go -= packets_to_go > 0;
    follow();
}

void orders_forget_thread(void)
{
    has_thread = false;
}
