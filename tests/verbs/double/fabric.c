/* What joins processes: a datagram socket each, in the run's directory, with one thread that sends
 * and one that receives. Both sleep when idle. The receiver never waits for room to send, so full
 * sockets cannot deadlock. */
#include "tests/verbs/double/double.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int fabric = -1;
static unsigned own_place;
static bool is_paused;
static struct sockaddr_un directory;
static struct packets answers = STAILQ_HEAD_INITIALIZER(answers);
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

static struct sockaddr_un address_of(unsigned place)
{
    struct sockaddr_un address = directory;
    size_t used = strlen(address.sun_path);
    snprintf(address.sun_path + used, sizeof address.sun_path - used, "/%u", place);
    return address;
}

static struct packet *packet_new(size_t bytes)
{
    struct packet *packet = malloc(sizeof *packet + bytes);
    REQUIRE(packet, "out of memory");
    return packet;
}

static struct header answer_to(const struct header *write, enum ibv_wc_status status)
{
    return (struct header){.kind = PACKET_ANSWER,
                           .to = write->from,
                           .life = write->life,
                           .request = write->request,
                           .status = status};
}

void fabric_wake(void)
{
    pthread_cond_signal(&work);
}

void fabric_pause(bool paused)
{
    is_paused = paused;
    fabric_wake();
}

void fabric_answer(const struct header *write, enum ibv_wc_status status)
{
    struct packet *packet = packet_new(0);
    packet->header = answer_to(write, status);
    STAILQ_INSERT_TAIL(&answers, packet, next);
    fabric_wake();
}

static bool next_answer(struct packet *packet)
{
    struct packet *answer = STAILQ_FIRST(&answers);
    if (!answer)
        return false;
    STAILQ_REMOVE_HEAD(&answers, next);
    packet->header = answer->header;
    free(answer);
    return true;
}

static void await_packet(struct packet *packet)
{
    LOCKED;
    while (is_paused || !(next_answer(packet) || requester_next(packet)))
        pthread_cond_wait(&work, &double_lock);
}

static void *send_packets(void *buffer)
{
    struct packet *packet = buffer;
    const struct header *header = &packet->header;
    for (;;) {
        await_packet(packet);
        struct sockaddr_un to = address_of(header->to.pair / MAX_PAIRS);
        ssize_t sent;
        do
            sent =
                sendto(fabric, header, sizeof *header + header->bytes, 0, (void *)&to, sizeof to);
        while (sent < 0 && errno == EINTR);
        if (sent < 0 && header->kind == PACKET_WRITE) {
            LOCKED;
            struct header silence = answer_to(header, IBV_WC_RETRY_EXC_ERR);
            requester_take_answer(&silence);
        }
    }
    return NULL;
}

static void *receive_packets(void *buffer)
{
    struct packet *packet = buffer;
    for (;;) {
        if (recv(fabric, &packet->header, sizeof packet->header + PACKET_BYTES, 0) < 0) {
            REQUIRE(errno == EINTR, "the fabric's socket fails: %m");
            continue;
        }
        LOCKED;
        size_t bytes = packet->header.bytes;
        if (packet->header.kind == PACKET_ANSWER)
            requester_take_answer(&packet->header);
        else
            responder_take(memcpy(packet_new(bytes), packet, sizeof *packet + bytes));
    }
    return NULL;
}

void thread_launch(void *(*body)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0, "no thread starts");
    pthread_setname_np(thread, "verbs double");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A place is never given out twice in a run, so nothing reaches a dead process's successor. */
unsigned fabric_join(void)
{
    _Static_assert(offsetof(struct packet, data) == sizeof(struct packet), "data follows header");
    if (fabric >= 0)
        return own_place;
    directory.sun_family = AF_UNIX;
    REQUIRE(strlen(double_directory()) + 8 < sizeof directory.sun_path, "TMPDIR is too long");
    memcpy(directory.sun_path, double_directory(), strlen(double_directory()) + 1);
    fabric = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    REQUIRE(fabric >= 0, "cannot make a socket: %m");
    for (own_place = 1;; own_place++) {
        struct sockaddr_un address = address_of(own_place);
        if (bind(fabric, (void *)&address, sizeof address) == 0)
            break;
        REQUIRE(errno == EADDRINUSE && own_place + 1 < MAX_PLACES, "cannot join the fabric: %m");
    }
    thread_launch(send_packets, packet_new(PACKET_BYTES));
    thread_launch(receive_packets, packet_new(PACKET_BYTES));
    return own_place;
}

static void before_fork(void)
{
    pthread_mutex_lock(&double_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&double_lock);
}

/* A child has none of its parent's queues, and joins anew. */
static void start_child(void)
{
    if (fabric >= 0)
        close(fabric);
    fabric = -1;
    work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    packets_free(&answers);
    requester_reset();
    contexts_forget();
    orders_forget_thread();
    memset(pairs, 0, sizeof pairs);
    for (unsigned i = 0; i < device_count; i++)
        devices[i].unwritten = (struct traffic){0};
    after_fork();
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(before_fork, after_fork, start_child);
}
