#include "src/bootstrap/courier.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

/* A datagram with room for one descriptor. */
struct parcel {
    struct msghdr message;
    struct iovec body;
    struct token token;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_prepare(struct parcel *parcel)
{
    *parcel = (struct parcel){
        .message = {.msg_iov = &parcel->body,
                    .msg_iovlen = 1,
                    .msg_control = parcel->control,
                    .msg_controllen = CMSG_LEN(sizeof(int))},
        .body = {&parcel->token, sizeof parcel->token},
    };
}

/* An abstract name, which leaves no file behind. */
static struct sockaddr_un address_of(uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tutti-%016" PRIx64, name);
    return address;
}

enum status courier_open(struct bootstrap *bootstrap, struct courier *courier)
{
    uint64_t name;
    TRY(random_fill(&name, sizeof name));
    struct sockaddr_un address = address_of(name);
    courier->bootstrap = bootstrap;
    courier->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (courier->socket < 0)
        return fail(STATUS_SYSTEM, "Cannot open a local socket: %m.");

    enum status status = bind(courier->socket, (struct sockaddr *)&address, sizeof address) == 0
                             ? bootstrap_allgather(bootstrap, &name, courier->names, sizeof name)
                             : fail(STATUS_SYSTEM, "Cannot name a local socket: %m.");
    if (status != STATUS_OK)
        courier_close(courier);
    return status;
}

void courier_close(struct courier *courier)
{
    close(courier->socket);
}

static enum status send_descriptor(struct courier *courier, int descriptor, uint32_t target)
{
    struct sockaddr_un address = address_of(courier->names[target]);
    struct parcel parcel;
    parcel_prepare(&parcel);
    parcel.token = courier->bootstrap->token;
    parcel.message.msg_name = &address;
    parcel.message.msg_namelen = sizeof address;
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);

    if (sendmsg(courier->socket, &parcel.message, MSG_NOSIGNAL) >= 0)
        return STATUS_OK;
    if (errno != ECONNREFUSED)
        return fail(STATUS_SYSTEM, "Cannot pass a descriptor to rank %u: %m.", target);
    return fail(STATUS_USAGE,
                "Rank %u is not on the same machine as rank %u, or not in its network namespace. "
                "Tutti has no network transport yet: run all ranks on one machine.",
                target, courier->bootstrap->rank);
}

/* Drops whatever strangers may have sent first. */
static enum status receive_descriptor(struct courier *courier, int *received)
{
    for (;;) {
        struct parcel parcel;
        parcel_prepare(&parcel);
        ssize_t bytes = recvmsg(courier->socket, &parcel.message, MSG_CMSG_CLOEXEC);
        if (bytes < 0)
            return fail(STATUS_SYSTEM, "A descriptor that a peer sent did not arrive: %m.");

        int descriptor = -1;
        struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
        if (header && header->cmsg_type == SCM_RIGHTS)
            memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
        if (bytes == sizeof parcel.token && tokens_equal(parcel.token, courier->bootstrap->token)) {
            if (descriptor < 0)
                return fail(STATUS_SYSTEM, "No descriptor is free to receive a peer's memory. "
                                           "Raise `ulimit -n`.");
            *received = descriptor;
            return STATUS_OK;
        }
        if (descriptor >= 0)
            close(descriptor);
    }
}

enum status courier_pass(struct courier *courier, int descriptor, uint32_t target, int *received)
{
    /* Every rank has taken the previous parcel, and none has failed and closed its socket. */
    TRY(bootstrap_barrier(courier->bootstrap));
    if (descriptor >= 0)
        TRY(send_descriptor(courier, descriptor, target));
    /* Every parcel is queued, so receiving cannot block, and all waiting stays with the rendezvous,
     * which notices a rank that fails. */
    TRY(bootstrap_barrier(courier->bootstrap));
    return received ? receive_descriptor(courier, received) : STATUS_OK;
}
