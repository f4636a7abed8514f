#include "src/bootstrap/parcel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

/* A datagram with room for one descriptor. */
struct wrapping {
    struct msghdr message;
    struct iovec body;
    struct {
        struct token token;
        uint64_t label;
    } contents;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void wrapping_prepare(struct wrapping *wrapping)
{
    *wrapping = (struct wrapping){
        .message = {.msg_iov = &wrapping->body,
                    .msg_iovlen = 1,
                    .msg_control = wrapping->control,
                    .msg_controllen = CMSG_LEN(sizeof(int))},
        .body = {&wrapping->contents, sizeof wrapping->contents},
    };
}

static struct sockaddr_un address_of(uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tutti-%016" PRIx64, name);
    return address;
}

enum status parcel_socket_open(int *opened, uint64_t *name)
{
    TRY(random_fill(name, sizeof *name));
    struct sockaddr_un address = address_of(*name);
    *opened = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*opened < 0)
        return fail(STATUS_SYSTEM, "Cannot open a local socket: %m.");
    if (bind(*opened, (struct sockaddr *)&address, sizeof address) == 0)
        return STATUS_OK;
    wire_hang_up(opened);
    return fail(STATUS_SYSTEM, "Cannot name a local socket: %m.");
}

bool parcel_send(int socket, uint64_t name, struct token token, struct parcel parcel)
{
    struct sockaddr_un address = address_of(name);
    struct wrapping wrapping;
    wrapping_prepare(&wrapping);
    wrapping.contents.token = token;
    wrapping.contents.label = parcel.label;
    wrapping.message.msg_name = &address;
    wrapping.message.msg_namelen = sizeof address;
    struct cmsghdr *header = CMSG_FIRSTHDR(&wrapping.message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &parcel.descriptor, sizeof(int));
    if (parcel.descriptor < 0)
        wrapping.message.msg_controllen = 0;
    return sendmsg(socket, &wrapping.message, MSG_NOSIGNAL) >= 0;
}

bool parcel_receive(int socket, struct token token, struct parcel *parcel)
{
    for (;;) {
        struct wrapping wrapping;
        wrapping_prepare(&wrapping);
        ssize_t bytes = recvmsg(socket, &wrapping.message, MSG_CMSG_CLOEXEC);
        if (bytes < 0)
            return false;

        *parcel = (struct parcel){wrapping.contents.label, -1};
        struct cmsghdr *header = CMSG_FIRSTHDR(&wrapping.message);
        if (header && header->cmsg_type == SCM_RIGHTS)
            memcpy(&parcel->descriptor, CMSG_DATA(header), sizeof(int));
        if (bytes == sizeof wrapping.contents && tokens_equal(wrapping.contents.token, token))
            return true;
        if (parcel->descriptor >= 0)
            close(parcel->descriptor);
    }
}
