#include "src/cli/census.h"

#include "src/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { CALLS_AT_ONCE = 512, MOST_BULLETINS_OF_A_PROCESS = 16384 };

/* Gives -1 for a line of /proc/net/unix that is no listener of ours, or one that has just gone. */
static int call_listed(const char *line)
{
    static const char listening[] = "00010000";
    char flags[16];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path + 1;
    if (sscanf(line, "%*s %*s %*s %15s %*s %*s %*s @%100s", flags, name) != 2 ||
        strcmp(flags, listening) != 0 ||
        strncmp(name, BULLETIN_SOCKET, strlen(BULLETIN_SOCKET)) != 0)
        return -1;
    int call = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
    if (call < 0 || connect(call, (struct sockaddr *)&address, length) == 0)
        return call;
    close(call);
    return -1;
}

static int receive_file(int call)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof(int))];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control.bytes};
    int file = -1;
    if (recvmsg(call, &message, MSG_CMSG_CLOEXEC) == 1 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    return file;
}

/* Any user's process may have written it, and it goes to a terminal. */
static void make_printable(char *text, size_t capacity)
{
    text[capacity - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

#define MAKE_PRINTABLE(array) make_printable(array, sizeof(array))

static bool is_readable(struct bulletin *bulletin)
{
    if (bulletin->version != BULLETIN_VERSION || bulletin->call_count > BULLETIN_CALLS ||
        bulletin->wait_count > BULLETIN_WAITS)
        return false;
    MAKE_PRINTABLE(bulletin->identity.host);
    MAKE_PRINTABLE(bulletin->state);
    MAKE_PRINTABLE(bulletin->cause);
    for (uint32_t i = 0; i < bulletin->call_count; i++)
        MAKE_PRINTABLE(bulletin->calls[i].text);
    for (uint32_t i = 0; i < bulletin->wait_count; i++) {
        MAKE_PRINTABLE(bulletin->waits[i].identity.host);
        MAKE_PRINTABLE(bulletin->waits[i].call);
        MAKE_PRINTABLE(bulletin->waits[i].doing);
    }
    return true;
}

static void note_absent(struct census *census, int call, enum reticence why)
{
    struct ucred who = {0};
    getsockopt(call, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who});
    census->absentees[census->absentee_count++] = (struct absentee){who.pid, why};
}

/* False without memory. */
static bool read_bulletins(struct census *census, int call, int file)
{
    struct stat facts;
    size_t count = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode)
                       ? facts.st_size / sizeof(struct bulletin)
                       : 0;
    bool is_whole = count > 0 && count <= MOST_BULLETINS_OF_A_PROCESS;
    if (is_whole) {
        struct bulletin *all = reallocarray(census->bulletins, census->count + count, sizeof *all);
        if (!all)
            return false;
        census->bulletins = all;
        is_whole = pread(file, all + census->count, count * sizeof *all, 0) == facts.st_size;
        for (size_t i = 0; is_whole && i < count; i++)
            is_whole = is_readable(&all[census->count + i]);
    }
    if (is_whole)
        census->count += count;
    else
        note_absent(census, call, RETICENCE_OTHER_VERSION);
    return true;
}

static bool hear(struct census *census, int call, int64_t until_ms)
{
    int64_t left_ms = until_ms - now_ms();
    if (poll(&(struct pollfd){call, POLLIN, 0}, 1, left_ms > 0 ? (int)left_ms : 0) != 1) {
        note_absent(census, call, RETICENCE_SILENT);
        return true;
    }
    int file = receive_file(call);
    if (file < 0) {
        note_absent(census, call, RETICENCE_REFUSED);
        return true;
    }
    bool had_memory = read_bulletins(census, call, file);
    close(file);
    return had_memory;
}

static int compare_bulletins(const void *first, const void *second)
{
    const struct bulletin *a = first, *b = second;
    return a->name != b->name ? (a->name > b->name) - (a->name < b->name)
                              : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Many are called first, so that those which are stopped cost one wait together. */
static bool hear_some(struct census *census, char **lines)
{
    struct absentee *room =
        reallocarray(census->absentees, census->absentee_count + CALLS_AT_ONCE, sizeof *room);
    if (!room)
        return false;
    census->absentees = room;
    int calls[CALLS_AT_ONCE], count = 0;
    while (count < CALLS_AT_ONCE && *lines) {
        calls[count] = call_listed(strsep(lines, "\n"));
        count += calls[count] >= 0;
    }

    bool had_memory = true;
    int64_t until_ms = now_ms() + CENSUS_PATIENCE_MS;
    for (int i = 0; i < count; i++) {
        had_memory &= hear(census, calls[i], until_ms);
        close(calls[i]);
    }
    return had_memory;
}

/* The list is read whole, since our own calls would shift it. */
bool census_take(struct census *census)
{
    *census = (struct census){0};
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets)
        return false;
    char *list = NULL;
    bool had_memory = getdelim(&list, &(size_t){0}, '\0', sockets) > 0;
    fclose(sockets);
    for (char *lines = list; had_memory && lines;)
        had_memory = hear_some(census, &lines);
    free(list);
    if (census->count > 0)
        qsort(census->bulletins, census->count, sizeof *census->bulletins, compare_bulletins);
    errno = ENOMEM;
    return had_memory;
}

void census_free(struct census *census)
{
    free(census->bulletins);
    free(census->absentees);
}
