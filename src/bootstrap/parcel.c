#include "src/bootstrap/parcel.h"

#include <inttypes.h>
#include <linux/filter.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

/* A datagram with room for its sender's identity and one descriptor. */
struct wrapping {
    struct msghdr message;
    struct iovec body;
    struct {
        struct token token;
        uint64_t label;
    } contents;
    _Alignas(
        struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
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

/* Anybody can send to a name. This has the kernel drop what lacks the token, so that no stranger
 * can fill the queue. */
static void filter_by_token(int socket, struct token token)
{
    enum { WORDS = sizeof token / sizeof(uint32_t), LAST = 2 * WORDS + 1 };
    uint32_t words[WORDS];
    struct sock_filter code[LAST + 1], *next = code;
    memcpy(words, &token, sizeof token);
    for (unsigned i = 0; i < WORDS; i++) {
        *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, i * sizeof *words);
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(words[i]), 0,
                                               LAST - 2 * (i + 1));
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, UINT32_MAX);
    *next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog program = {COUNT_OF(code), code};
    setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

enum status parcel_socket_open(struct token token, int *opened, uint64_t *name)
{
    TRY(random_fill(name, sizeof *name));
    struct sockaddr_un address = address_of(*name);
    *opened = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*opened < 0)
        return fail_to("open a local socket");
    filter_by_token(*opened, token);
    if (setsockopt(*opened, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
        bind(*opened, (struct sockaddr *)&address, sizeof address) == 0)
        return STATUS_OK;
    wire_hang_up(opened);
    return fail_to("name a local socket");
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

/* Gives the user who sent it. */
static uid_t unwrap(struct wrapping *wrapping, struct parcel *parcel)
{
    struct ucred sender = {.uid = (uid_t)-1};
    *parcel = (struct parcel){wrapping->contents.label, -1};
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&wrapping->message); header;
         header = CMSG_NXTHDR(&wrapping->message, header)) {
        if (header->cmsg_type == SCM_RIGHTS)
            memcpy(&parcel->descriptor, CMSG_DATA(header), sizeof(int));
        else if (header->cmsg_type == SCM_CREDENTIALS)
            memcpy(&sender, CMSG_DATA(header), sizeof sender);
    }
    return sender.uid;
}

bool parcel_receive(int socket, struct token token, struct parcel *parcel)
{
    for (;;) {
        struct wrapping wrapping;
        wrapping_prepare(&wrapping);
        wrapping.message.msg_controllen = CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof(int));
        ssize_t bytes = recvmsg(socket, &wrapping.message, MSG_CMSG_CLOEXEC);
        if (bytes < 0)
            return false;

        uid_t sender = unwrap(&wrapping, parcel);
        if (bytes == sizeof wrapping.contents && tokens_equal(wrapping.contents.token, token) &&
            sender == getuid())
            return true;
        if (parcel->descriptor >= 0)
            close(parcel->descriptor);
    }
}
