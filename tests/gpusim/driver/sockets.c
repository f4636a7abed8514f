/* The C library's socket calls, as a process on a simulated host sees them. Abstract Unix names and
 * the host's name differ between hosts, and what passes through pinned memory is a NIC's access.
 * Nothing here takes the driver's lock. */
#include "tests/gpusim/driver/nic.h"
#include "tests/gpusim/machine/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The C library's own function. */
#define NEXT(function)                          \
    __extension__({                             \
        static void *_Atomic next;              \
        if (!next)                              \
            next = dlsym(RTLD_NEXT, #function); \
        (__typeof__(function) *)next;           \
    })

enum { PATH_AT = offsetof(struct sockaddr_un, sun_path) };

struct name {
    const struct sockaddr *address;
    socklen_t length;
};

static uint64_t digest(const char *bytes, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* An abstract name may fill its struct, so a digest takes its place, in `room`. Host 0 keeps the
 * real names, and one that came back from the kernel has been changed already. */
static struct name localise(const struct sockaddr *address, socklen_t length,
                            struct sockaddr_un *room)
{
    struct name given = {address, length};
    if (!address || length <= PATH_AT || length > sizeof *room || address->sa_family != AF_UNIX)
        return given;
    const char *path = (const char *)address + PATH_AT;
    int host = *path ? 0 : host_named();
    if (host == 0)
        return given;

    *room = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t size = length - PATH_AT, used = 1 + sprintf(room->sun_path + 1, "gpusim-%d-", host);
    if (size > used && memcmp(path, room->sun_path, used) == 0)
        return given;
    used += sprintf(room->sun_path + used, "%016" PRIx64, digest(path, size));
    return (struct name){(const struct sockaddr *)room, PATH_AT + used};
}

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    static atomic_uint unnamed;
    const struct sockaddr *wanted = address.__sockaddr__;
    struct sockaddr_un room, chosen = {.sun_family = AF_UNIX};
    /* A name that the kernel chose would not be this host's. */
    if (wanted && length == PATH_AT && wanted->sa_family == AF_UNIX && host_named() > 0) {
        length += 1 + sprintf(chosen.sun_path + 1, "unnamed-%d-%u", getpid(), unnamed++);
        wanted = (const struct sockaddr *)&chosen;
    }
    struct name name = localise(wanted, length, &room);
    return NEXT(bind)(socket, (__CONST_SOCKADDR_ARG){name.address}, name.length);
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    struct sockaddr_un room;
    struct name name = localise(address.__sockaddr__, length, &room);
    return NEXT(connect)(socket, (__CONST_SOCKADDR_ARG){name.address}, name.length);
}

static ssize_t moved(const struct iovec *parts, size_t count, ssize_t bytes, bool writes)
{
    size_t left = bytes > 0 ? bytes : 0;
    for (size_t i = 0; i < count && left > 0; i++) {
        size_t size = parts[i].iov_len < left ? parts[i].iov_len : left;
        nic_note((uint64_t)parts[i].iov_base, size, writes);
        left -= size;
    }
    return bytes;
}

ssize_t sendto(int socket, const void *bytes, size_t size, int flags, __CONST_SOCKADDR_ARG address,
               socklen_t length)
{
    struct sockaddr_un room;
    struct name name = localise(address.__sockaddr__, length, &room);
    ssize_t sent =
        NEXT(sendto)(socket, bytes, size, flags, (__CONST_SOCKADDR_ARG){name.address}, name.length);
    return moved(&(struct iovec){(void *)bytes, size}, 1, sent, false);
}

ssize_t send(int socket, const void *bytes, size_t size, int flags)
{
    ssize_t sent = NEXT(send)(socket, bytes, size, flags);
    return moved(&(struct iovec){(void *)bytes, size}, 1, sent, false);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    struct sockaddr_un room;
    struct name name = localise(message->msg_name, message->msg_namelen, &room);
    struct msghdr local = *message;
    local.msg_name = (void *)name.address;
    local.msg_namelen = name.length;
    return moved(local.msg_iov, local.msg_iovlen, NEXT(sendmsg)(socket, &local, flags), false);
}

ssize_t recvfrom(int socket, void *bytes, size_t size, int flags, __SOCKADDR_ARG address,
                 socklen_t *length)
{
    ssize_t received = NEXT(recvfrom)(socket, bytes, size, flags, address, length);
    return moved(&(struct iovec){bytes, size}, 1, received, true);
}

ssize_t recv(int socket, void *bytes, size_t size, int flags)
{
    return moved(&(struct iovec){bytes, size}, 1, NEXT(recv)(socket, bytes, size, flags), true);
}

ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    ssize_t received = NEXT(recvmsg)(socket, message, flags);
    return moved(message->msg_iov, message->msg_iovlen, received, true);
}

/* The number comes first, since programs cut names at a dot. */
int gethostname(char *name, size_t size)
{
    int host = host_named();
    struct utsname system;
    if (host == 0 || uname(&system) != 0)
        return NEXT(gethostname)(name, size);
    if ((size_t)snprintf(name, size, "host%d-%.48s", host, system.nodename) < size)
        return 0;
    errno = ENAMETOOLONG;
    return -1;
}
