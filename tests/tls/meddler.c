#include "tests/tls/meddler.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct relay {
    int listener;
    union address callee;
    struct meddling meddling;
};

static bool pass_record(int from, int to, bool altered)
{
    enum { HEADER = 5 };
    uint8_t record[HEADER + UINT16_MAX];
    if (recv(from, record, HEADER, MSG_WAITALL) != HEADER)
        return false;
    ssize_t bytes = record[3] << 8 | record[4];
    if (recv(from, record + HEADER, bytes, MSG_WAITALL) != bytes)
        return false;
    record[HEADER + bytes - 1] ^= altered;
    /* If this end has gone, its last words are still to be passed back. */
    send(to, record, HEADER + bytes, MSG_NOSIGNAL);
    return true;
}

static void *pass_all(void *argument)
{
    struct relay *relay = argument;
    struct pollfd from[] = {[TO_CALLEE] = {accept(relay->listener, NULL, NULL), POLLIN, 0},
                            [TO_CALLER] = {socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    uint32_t records[2] = {0};
    bool open = from[TO_CALLEE].fd >= 0 && from[TO_CALLER].fd >= 0 &&
                connect(from[TO_CALLER].fd, &relay->callee.any, sizeof relay->callee.v4) == 0;
    while (open && poll(from, 2, -1) > 0) {
        enum direction way = from[TO_CALLER].revents ? TO_CALLER : TO_CALLEE;
        bool chosen = records[way]++ == relay->meddling.record && way == relay->meddling.direction;
        open = pass_record(from[way].fd, from[!way].fd, chosen);
    }
    close(from[TO_CALLEE].fd);
    close(from[TO_CALLER].fd);
    close(relay->listener);
    free(relay);
    return NULL;
}

void meddle(union address *address, struct meddling meddling)
{
    struct relay *relay = malloc(sizeof *relay);
    if (!relay)
        abort();
    *relay = (struct relay){socket(AF_INET, SOCK_STREAM, 0), *address, meddling};
    address->v4.sin_port = 0;
    pthread_t thread;
    if (relay->listener < 0 || bind(relay->listener, &address->any, sizeof address->v4) != 0 ||
        listen(relay->listener, 1) != 0 ||
        getsockname(relay->listener, &address->any, &(socklen_t){sizeof *address}) != 0 ||
        pthread_create(&thread, NULL, pass_all, relay) != 0)
        abort();
    pthread_detach(thread);
}
